//! Bodies as log shippers send them: packed, and with a bad line now and then.

use reqwest::Method;
use sentinelsandbox_connectors::signing::SigningKey;
use serde_json::json;

use super::{assert_receives, cut_line, gzip, jobs, line};
use crate::support::eventually;
use crate::support::http::{Answer, send, signed};
use crate::support::product::{Connector, Installation, Server};

/// Posts a body under a content coding, with a signature over `signed_bytes`.
async fn post_coded(
    gateway: &Server,
    connector: &Connector,
    coding: &str,
    body: &[u8],
    signed_bytes: &[u8],
) -> Answer {
    let (id, now) = (
        uuid::Uuid::new_v4().to_string(),
        chrono::Utc::now().timestamp().to_string(),
    );
    let signature = SigningKey::parse(&connector.secret)
        .unwrap()
        .sign(&id, &now, signed_bytes);
    let request = gateway
        .request(Method::POST, &connector.path)
        .header("content-encoding", coding)
        .header("webhook-id", id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", signature);
    send(request.body(body.to_vec())).await
}

#[tokio::test]
async fn a_gzip_body_is_signed_as_sent_and_unpacked_within_the_limit() {
    let installation = Installation::embedded().with("SENTINEL_MAX_BODY_BYTES", "100000");
    let (connector, gateway) = (
        installation.add_connector("waf", "generic", &[]),
        installation.serve(),
    );
    let post =
        async |coding, body: &[u8]| post_coded(&gateway, &connector, coding, body, body).await;

    let text = line("a") + &line("b");
    let packed = gzip(text.as_bytes());
    let signed_unpacked = post_coded(&gateway, &connector, "gzip", &packed, text.as_bytes()).await;
    assert_eq!(signed_unpacked.status, 401);
    assert_eq!(post("gzip", &packed[..packed.len() - 4]).await.status, 400);
    assert_eq!(post("br", &packed).await.status, 415);
    let padded = line("padded") + &" ".repeat(100_000);
    assert_eq!(post("gzip", &gzip(padded.as_bytes())).await.status, 413);
    assert!(jobs(&gateway).await.is_empty());

    assert_eq!(post("gzip", &packed).await.status, 202);
    assert_receives(&gateway, &["a", "b"]).await;
}

#[tokio::test]
async fn a_bad_record_refuses_its_body_unless_the_connector_skips_it() {
    let installation = Installation::embedded();
    let strict = installation.add_connector("strict", "generic", &[]);
    let lenient = installation.add_connector("lenient", "generic", &[]);
    installation.set("lenient", &json!({"skips_bad_records": true}));
    let gateway = installation.serve();
    let body = [line("a"), cut_line(), line("b")].concat();
    let post = async |connector: &Connector| {
        let request = gateway.request(Method::POST, &connector.path);
        send(signed(request, &connector.secret, &body)).await
    };

    assert_eq!(post(&strict).await.status, 400);
    assert!(jobs(&gateway).await.is_empty());

    let answer = post(&lenient).await;
    assert_eq!(
        (answer.status, &answer.body["skipped"]["records"]),
        (202, &json!(1))
    );
    let problem = answer.body["skipped"]["problems"][0].as_str().unwrap();
    assert!(problem.starts_with("line 2"), "{problem}");
    assert_receives(&gateway, &["a", "b"]).await;

    eventually("the admin is shown the skipped record", async || {
        installation
            .output(&["connector", "refusals", "lenient"], "")
            .contains(problem)
    })
    .await;
    assert!(
        installation
            .output(&["connector", "list"], "")
            .contains("Skipping bad records")
    );
    let metrics = gateway
        .request(Method::GET, "/metrics")
        .send()
        .await
        .unwrap();
    assert!(
        metrics
            .text()
            .await
            .unwrap()
            .contains("records_skipped_total{connector=\"lenient\"} 1")
    );
}
