//! Every server here is the test's own, on loopback.

use std::time::Duration;

use sentinelsandbox_protocol::deep::{Fetch, HttpRequest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::relay::rebuilt;
use super::{EgressSettings, Relay};

const MINUTE: Duration = Duration::from_secs(60);

fn policy(text: &str) -> Result<EgressSettings, String> {
    toml::from_str(text).map_err(|error| error.message().to_owned())
}

fn allowing(name: &str, port: u16, more: &str) -> String {
    format!("[[allow]]\nname = '{name}'\nports = [{port}]\nmethods = ['get']\n{more}\n")
}

fn fetch(method: &str, host: &str, port: u16, target: &str) -> Fetch {
    let headers = [
        ("Host", "other.example"),
        ("X-HTTP-Method-Override", "PUT"),
        ("X-Own", "1"),
    ];
    Fetch {
        ms: 0,
        host: host.to_owned(),
        port,
        is_secure: false,
        request: Some(HttpRequest {
            method: method.to_owned(),
            target: target.to_owned(),
            headers: headers
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            body: Vec::new(),
        }),
    }
}

/// A server that gives everyone this answer. It returns its port, and the requests that it hears.
async fn server(answer: &'static str) -> (u16, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let (hear, heard) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(stream.read_u8().await.unwrap());
            }
            hear.send(String::from_utf8(request).unwrap()).unwrap();
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    (port, heard)
}

#[test]
fn one_entry_must_list_the_name_the_port_and_the_method() {
    let post = "[[allow]]\nname = 'a.example'\nports = [8080]\nmethods = ['POST']";
    let policy = policy(&allowing(" A.Example. ", 443, post)).unwrap();
    let refusal = |name, port, method| policy.entry_for(name, port, method).err();
    assert_eq!(refusal("a.example", 443, "GET"), None);
    assert_eq!(refusal("a.example", 8080, "POST"), None);
    assert_eq!(
        refusal("a.example", 443, "POST"),
        Some("the method is not allowed")
    );
    assert_eq!(
        refusal("a.example", 80, "GET"),
        Some("the port is not allowed")
    );
    assert_eq!(
        refusal("b.a.example", 443, "GET"),
        Some("the name is not allowed")
    );
}

#[test]
fn a_name_leads_only_to_public_addresses_unless_it_lists_others() {
    let leads_to = |more: &str, address: &str| {
        let policy = policy(&allowing("a.example", 443, more)).unwrap();
        policy.allow[0].may_lead_to(address.parse().unwrap())
    };
    assert!(leads_to("", "203.0.113.9") && leads_to("", "2001:db8::9"));
    let own = "127.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 169.254.169.254 168.63.129.16 224.0.0.1 \
        ::1 fd00::1 fe80::1 ::ffff:10.1.2.3 64:ff9b::a01:203 2002:a01:203::";
    for address in own.split_whitespace() {
        assert!(!leads_to("", address), "{address}");
    }
    let listed = "addresses = ['10.1.2.0/24', '10.9.9.9']";
    assert!(leads_to(listed, "10.1.2.3") && leads_to(listed, "::ffff:10.9.9.9"));
    assert!(!leads_to(listed, "10.1.3.3") && !leads_to(listed, "203.0.113.9"));
}

#[test]
fn a_wrong_entry_is_named() {
    for name in ["https://a.example", "*.a.example", "a.example:443", ""] {
        let error = policy(&allowing(name, 443, "")).unwrap_err();
        assert!(error.contains("is no host's name"), "{name}: {error}");
    }
    let entry = allowing("a.example", 443, "");
    assert!(
        policy(&entry.replace("get", "connect"))
            .unwrap_err()
            .contains("CONNECT")
    );
    assert!(
        policy(&entry.replace("443", ""))
            .unwrap_err()
            .contains("at least one port")
    );
    assert!(
        policy(&(entry + "addresses = ['x']"))
            .unwrap_err()
            .contains("no address")
    );
}

#[test]
fn no_target_changes_the_host() {
    for target in [
        "@b.example/",
        ".b.example/",
        "http://b.example/",
        "//b.example/",
        "/\\b.example/",
        "/@b.example",
    ] {
        let fetch = fetch("GET", "a.example", 80, target);
        match rebuilt(fetch.request.as_ref().unwrap(), "a.example", &fetch) {
            Some(request) => assert_eq!(request.url().host_str(), Some("a.example")),
            None => assert!(!target.starts_with('/')),
        }
    }
}

#[tokio::test]
async fn a_request_goes_out_under_the_checked_name_and_no_redirect_is_followed() {
    let moved = "HTTP/1.1 302 Found\r\nLocation: /next\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let (port, mut heard) = server(moved).await;
    let policy = policy(&allowing("127.0.0.1", port, "addresses = ['127.0.0.1']")).unwrap();
    let (attempt, answer) = Relay::new(&policy, MINUTE)
        .take(fetch("GET", "127.0.0.1", port, "/a?b"))
        .await;

    assert_eq!(
        attempt.outcome,
        format!("127.0.0.1:{port} answered 302 with 2 bytes")
    );
    assert_eq!(
        answer.0,
        b"HTTP/1.1 302 Found\r\nlocation: /next\r\nconnection: close\r\n\r\nhi"
    );
    let request = heard.try_recv().unwrap();
    assert!(request.starts_with("GET /a?b ") && request.contains("x-own: 1"));
    assert!(
        !request.contains("other.example") && !request.contains("PUT"),
        "{request}"
    );
    assert!(heard.is_empty());
}

#[tokio::test]
async fn each_limit_holds_over_the_whole_run() {
    let (port, heard) = server("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello").await;
    let entry = allowing("127.0.0.1", port, "addresses = ['127.0.0.1']");
    let second_outcome = async |limit: &str, run_time| {
        let policy = policy(&format!("{limit}\n{entry}")).unwrap();
        let mut relay = Relay::new(&policy, run_time);
        relay.take(fetch("GET", "127.0.0.1", port, "/")).await;
        relay
            .take(fetch("GET", "127.0.0.1", port, "/"))
            .await
            .0
            .outcome
    };
    assert!(
        second_outcome("", Duration::ZERO)
            .await
            .contains("time is over")
    );
    assert!(
        second_outcome("requests = 1", MINUTE)
            .await
            .contains("all the requests")
    );
    assert!(
        second_outcome("sent_bytes = 60", MINUTE)
            .await
            .contains("may still send")
    );
    assert_eq!(heard.len(), 2);
    assert!(
        second_outcome("received_bytes = 9", MINUTE)
            .await
            .contains("may still receive")
    );
    assert!(
        second_outcome("received_bytes = 10", MINUTE)
            .await
            .contains("answered 200")
    );
}
