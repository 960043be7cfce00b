//! Who gets in.

use std::process::Command;

use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::http::{client_builder, send, signed, signed_as};
use crate::support::product::{Connector, Installation};
use crate::support::{REPRODUCED, needs};

const ALERT: &str = r#"{"id": "a"}"#;

async fn status(request: RequestBuilder) -> u16 {
    send(request).await.status
}

pub fn openssl(installation: &Installation, arguments: &str) -> String {
    let output = Command::new("openssl")
        .args(arguments.split(' '))
        .current_dir(installation.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn rsa_key(installation: &Installation, name: &str) -> EncodingKey {
    openssl(installation, &format!("genrsa -out {name}.pem 2048"));
    openssl(
        installation,
        &format!("rsa -in {name}.pem -traditional -outform DER -out {name}.der"),
    );
    EncodingKey::from_rsa_der(&std::fs::read(installation.path(&format!("{name}.der"))).unwrap())
}

#[tokio::test]
async fn a_signature_must_be_fresh_and_over_the_exact_bytes() {
    let installation = Installation::embedded();
    let Connector { path, secret } = installation.add_connector("waf", "generic", &[]);
    let (gateway, now) = (installation.serve(), chrono::Utc::now().timestamp());
    let post = || gateway.request(Method::POST, &path);
    assert_eq!(
        status(signed_as(post(), &secret, ALERT, "a", now - 100)).await,
        202
    );
    for refused in [
        post().body(ALERT),
        post().bearer_auth(&secret).body(ALERT),
        signed(post(), &secret, ALERT).body(ALERT.replace(' ', "")),
        signed_as(post(), &secret, ALERT, "a", now - 400),
        signed_as(post(), &secret, ALERT, "a", now + 4000),
        signed_as(post(), &secret, ALERT, "a.b", now),
    ] {
        assert_eq!(status(refused).await, 401);
    }
}

#[tokio::test]
async fn two_secrets_are_live_through_a_rotation() {
    let installation = Installation::embedded();
    let Connector {
        path,
        secret: first,
    } = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let rotate = |flags: &[&str]| {
        installation.json(&[&["connector", "rotate", "waf"], flags].concat())["secret"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let works = async |secret: &str| {
        status(signed(gateway.request(Method::POST, &path), secret, ALERT)).await == 202
    };
    let second = rotate(&[]);
    assert!(works(&first).await && works(&second).await);
    let third = rotate(&[]);
    assert!(!works(&first).await && works(&second).await);
    let fourth = rotate(&["--revoke"]);
    assert!(!works(&third).await && works(&fourth).await);
}

#[tokio::test]
async fn each_other_mode_takes_only_its_own_proof_and_weaker_ones_are_shown() {
    type Proof = fn(RequestBuilder, &str, &str) -> RequestBuilder;
    let modes: [(&str, Proof); 4] = [
        ("bearer", |request, _, secret| request.bearer_auth(secret)),
        ("basic", |request, _, secret| {
            request.basic_auth("kibana", Some(secret))
        }),
        ("url_token", |_, url, secret| {
            crate::support::http::client().post(format!("{url}?token={secret}"))
        }),
        ("better_webhooks", |request, _, secret| {
            let timestamp = format!("{}.25", chrono::Utc::now().timestamp());
            let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
                .unwrap()
                .chain_update(ALERT)
                .chain_update(&timestamp);
            request.header("x-timestamp", timestamp).header(
                "x-signature",
                base64::prelude::BASE64_STANDARD.encode(mac.finalize().into_bytes()),
            )
        }),
    ];
    let installation = Installation::embedded().with("SENTINEL_LOG", "trace");
    let gateway = installation.serve();
    for (mode, own_proof) in modes {
        let Connector { path, secret } =
            installation.add_connector(mode, "generic", &["--auth", mode]);
        let post = |proof: Proof, secret| {
            proof(
                gateway.request(Method::POST, &path),
                &format!("{}{path}", gateway.url),
                secret,
            )
            .body(ALERT)
        };
        for (other, proof) in modes {
            assert_eq!(
                status(post(proof, &secret)).await,
                if other == mode { 202 } else { 401 },
                "{other} on {mode}"
            );
        }
        assert_eq!(status(post(own_proof, "whsec_guess")).await, 401);
        assert!(!installation.log().contains(&secret));
    }
    assert_eq!(
        installation
            .output(&["doctor"], "")
            .matches("weaker mode")
            .count(),
        3
    );
}

#[tokio::test]
async fn an_entra_token_needs_the_tenant_s_key_the_audience_and_a_listed_caller() {
    const TENANT: &str = "11111111-2222-4333-8444-555555555555";
    if !needs::program("openssl", "version") {
        return;
    }
    let installation = Installation::embedded();
    let [key, foreign_key] = ["a", "b"].map(|name| rsa_key(&installation, name));
    let mut public = Jwk::from_encoding_key(&key, Algorithm::RS256).unwrap();
    public.common.key_id = Some("k1".to_owned());
    let login = MockServer::start().await;
    let discovery =
        |issuer: &str| json!({"issuer": issuer, "jwks_uri": format!("{}/keys", login.uri())});
    for (route, body) in [
        (
            format!("/{TENANT}/.well-known/openid-configuration"),
            discovery("https://v1.example.com/"),
        ),
        (
            format!("/{TENANT}/v2.0/.well-known/openid-configuration"),
            discovery("https://v2.example.com/"),
        ),
        ("/keys".to_owned(), json!({"keys": [public]})),
    ] {
        Mock::given(path(route))
            .respond_with(ResponseTemplate::new(200).set_body_json(body))
            .mount(&login)
            .await;
    }
    let connector = installation.add_connector("sentinel", "generic", &[]);
    let auth = json!({"mode": "entra", "tenant_id": TENANT, "audience": "api://gateway", "allowed_oids": ["playbook"], "login_url": login.uri()});
    installation.set("sentinel", &json!({"auth": auth}));

    let (gateway, now) = (installation.serve(), chrono::Utc::now().timestamp());
    let post = async |key: &EncodingKey, key_id: &str, claim: &str, value: Value| {
        let mut claims = json!({"iss": "https://v1.example.com/", "aud": "api://gateway", "tid": TENANT, "oid": "playbook", "exp": now + 3600});
        claims[claim] = value;
        let mut header = Header::new(Algorithm::RS256);
        header.kid = Some(key_id.to_owned());
        let token = jsonwebtoken::encode(&header, &claims, key).unwrap();
        status(
            gateway
                .request(Method::POST, &connector.path)
                .bearer_auth(token)
                .body(ALERT),
        )
        .await
    };
    assert_eq!(post(&key, "k1", "nbf", json!(now)).await, 202);
    assert_eq!(
        post(&key, "k1", "iss", json!("https://v2.example.com/")).await,
        202
    );
    assert_eq!(post(&foreign_key, "k1", "nbf", json!(now)).await, 401);
    assert_eq!(post(&foreign_key, "k2", "nbf", json!(now)).await, 401);
    for claim in ["iss", "aud", "tid", "oid"] {
        assert_eq!(
            post(&key, "k1", claim, json!("another")).await,
            401,
            "{claim}"
        );
    }
    assert_eq!(post(&key, "k1", "exp", json!(now - 3600)).await, 401);
    assert_eq!(post(&key, "k1", "nbf", json!(now + 3000)).await, 401);
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let mut installation = Installation::embedded();
    let Connector { path, secret } = installation.add_connector("waf", "generic", &[]);
    installation.set("waf", &json!({"allowed_sources": ["192.0.2.0/24"]}));
    for (proxy, expected) in [("198.51.100.1", [403, 403]), ("127.0.0.0/8", [202, 403])] {
        installation = installation.with("SENTINEL_TRUSTED_PROXIES", proxy);
        let gateway = installation.serve();
        let from = async |hops| {
            status(signed(
                gateway
                    .request(Method::POST, &path)
                    .header("x-forwarded-for", hops),
                &secret,
                ALERT,
            ))
            .await
        };
        assert_eq!(
            [
                from("192.0.2.7").await,
                from("192.0.2.7, 203.0.113.9").await
            ],
            expected
        );
    }
}

#[tokio::test]
async fn a_revoked_token_stops_working_at_once() {
    let installation = Installation::embedded();
    let gateway = installation.serve();
    let token = installation.output(&["token", "create", "old", "--role", "admin"], "");
    let call = || {
        status(
            gateway
                .request(Method::GET, "/v1/connectors")
                .bearer_auth(token.trim()),
        )
    };
    assert_eq!(call().await, 200);
    installation.output(&["token", "revoke", "old"], "");
    assert_eq!(call().await, 401);
}

/// One gateway serves TLS under a private authority; another delivers to it, and so gets its own verdict as an alert.
#[tokio::test]
async fn tls_works_both_ways_with_a_private_authority_and_a_verdict_makes_no_loop() {
    if !needs::program("openssl", "version") {
        return;
    }
    let receiver = Installation::embedded()
        .with("SENTINEL_TLS__CERTIFICATE", "tls.pem")
        .with("SENTINEL_TLS__KEY", "tls.key");
    let subject =
        "-subj /CN=gateway -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    openssl(
        &receiver,
        &format!("req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.pem {subject}"),
    );
    let pem = std::fs::read_to_string(receiver.path("tls.pem")).unwrap();
    let (inbound, secure) = (
        receiver.add_connector("in", "generic", &[]),
        receiver.serve(),
    );
    let url = format!("{}{}", secure.url, inbound.path);

    let sender = Installation::embedded();
    let (connector, gateway) = (sender.add_connector("waf", "generic", &[]), sender.serve());
    let mut destination = json!({"kind": "webhook", "url": url, "secret": inbound.secret});
    sender.set("waf", &json!({"destination": destination}));
    assert!(
        String::from_utf8_lossy(&sender.run(&["connector", "test", "waf"], "").stderr)
            .contains("ca_pem")
    );
    destination["ca_pem"] = json!(pem);
    sender.set("waf", &json!({"destination": destination}));
    let job = gateway
        .post(
            &connector,
            &crate::support::cases::flagged("sqli", "1 OR 1=1").alert(),
        )
        .await
        .job_ids()
        .remove(0);
    assert_eq!(
        gateway.job_when(&job, "/delivery/state", "delivered").await["verdict"],
        REPRODUCED
    );

    let client = client_builder()
        .tls_certs_only([reqwest::Certificate::from_pem(pem.as_bytes()).unwrap()])
        .build()
        .unwrap();
    let answer = send(signed(
        client.post(format!("{url}?wait=55")),
        &inbound.secret,
        ALERT,
    ))
    .await;
    assert!(answer.header("location").starts_with(&url));
    secure.stop();
    assert_eq!(
        receiver.log().matches("judged").count(),
        1,
        "only the real alert became a job"
    );
}
