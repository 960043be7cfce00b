//! How the gateway reaches a destination, and what `connector test` says when it cannot.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::authentication::openssl;
use crate::support::nginx::Nginx;
use crate::support::product::Installation;
use crate::support::{free_address, needs};

/// What `connector test` says against a webhook with these settings, or nothing if it passes.
fn complaint(installation: &Installation, mut settings: Value) -> Option<String> {
    let name = format!("c{}", uuid::Uuid::new_v4().simple());
    settings["kind"] = json!("webhook");
    settings["secret"] = json!(installation.add_connector(&name, "generic", &[]).secret);
    installation.set(&name, &json!({"destination": settings}));
    let output = installation.run(&["connector", "test", &name], "");
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[track_caller]
fn assert_names(complaint: Option<String>, words: &str) {
    assert!(
        complaint.as_ref().is_some_and(|said| said.contains(words)),
        "{words}: {complaint:?}"
    );
}

async fn answering() -> MockServer {
    let server = MockServer::start().await;
    let anything = Mock::given(wiremock::matchers::any()).respond_with(ResponseTemplate::new(204));
    anything.mount(&server).await;
    server
}

#[tokio::test]
async fn a_certificate_that_no_authority_can_vouch_for_is_trusted_by_its_digest() {
    if !(needs::program("openssl", "version") && Nginx::is_installed()) {
        return;
    }
    let installation = Installation::embedded();
    let new_key = "req -newkey rsa:2048 -nodes -keyout";
    openssl(
        &installation,
        &format!("{new_key} ca.key -x509 -out ca.pem -subj /CN=SplunkCommonCA"),
    );
    // With no extensions, this one names no host, like a new Splunk's.
    openssl(
        &installation,
        &format!("{new_key} stock.key -out stock.csr -subj /CN=SplunkServerDefaultCert"),
    );
    openssl(
        &installation,
        "x509 -req -in stock.csr -CA ca.pem -CAkey ca.key -out stock.pem",
    );
    let ca_pem = std::fs::read_to_string(installation.path("ca.pem")).unwrap();

    for (name, protocol, cause) in [
        ("stock", "TLSv1.2", "host"),
        ("stock", "TLSv1.3", "host"),
        ("ca", "TLSv1.3", "self-signed"),
    ] {
        let [certificate, key] =
            ["pem", "key"].map(|ending| installation.path(&format!("{name}.{ending}")));
        let server = Nginx::secure(&certificate, &key, protocol).await;
        let url = format!("https://{}/", server.address);
        let printed = openssl(
            &installation,
            &format!("x509 -in {name}.pem -noout -fingerprint -sha256"),
        );
        let (_, digest) = printed.trim().split_once('=').unwrap();

        let said = complaint(&installation, json!({"url": url, "ca_pem": ca_pem}));
        for words in [
            cause,
            "`certificate_sha256`",
            &digest.replace(':', "").to_lowercase(),
        ] {
            assert_names(said.clone(), words);
        }
        assert!(!said.unwrap().contains("ca_pem"), "it is set already");

        let pinned = |digest: &str| {
            complaint(
                &installation,
                json!({"url": url, "certificate_sha256": digest}),
            )
        };
        assert_eq!(pinned(digest), None, "{name} over {protocol}");
        assert_names(
            pinned(&"ab".repeat(32)),
            "not the one in `certificate_sha256`",
        );
    }
}

#[tokio::test]
async fn a_listed_host_is_reached_without_the_proxy() {
    let (proxy, receiver) = (answering().await, answering().await);
    let mut installation = Installation::embedded().with("SENTINEL_OUTBOUND_PROXY", &proxy.uri());
    for (bypass, expected) in [
        ("siem.example.com", [1, 0]),
        ("siem.example.com,127.0.0.0/8", [1, 1]),
    ] {
        installation = installation.with("SENTINEL_OUTBOUND_PROXY_BYPASS", bypass);
        assert_eq!(
            complaint(&installation, json!({"url": receiver.uri()})),
            None
        );
        let heard = [
            proxy.received_requests().await,
            receiver.received_requests().await,
        ];
        assert_eq!(heard.map(|requests| requests.unwrap().len()), expected);
    }
}

#[tokio::test]
async fn a_failed_test_says_what_to_check() {
    let (installation, plain) = (Installation::embedded(), answering().await);
    let test = |url: String| complaint(&installation, json!({"url": url}));
    assert_names(test(format!("http://{}", free_address())), "its port");
    assert_names(
        test(plain.uri().replace("http:", "https:")),
        "starts with http://",
    );
}
