//! A verdict that fails or hangs delays only itself, and a slow SIEM gets many at once.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::matchers::{body_string_contains, method};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::{attack, with_query};
use crate::support::eventually;
use crate::support::product::{Connector, Installation};

/// Longer than any test waits.
const FOR_EVER: Duration = Duration::from_secs(600);

fn sending_to(siem: &MockServer, kind: &str) -> (Installation, Connector) {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let credential = if kind == "webhook" { "secret" } else { "token" };
    let destination = json!({"kind": kind, "url": siem.uri(), credential: connector.secret});
    installation.set("waf", &json!({"destination": destination}));
    (installation, connector)
}

fn named(name: &str, count: usize) -> Value {
    let each = (0..count).map(|number| with_query(&format!("{name}{number}"), "q=1"));
    each.collect()
}

#[tokio::test]
async fn verdicts_that_fail_or_hang_hold_up_no_other() {
    let siem = MockServer::start().await;
    let answers = [
        ("failing", ResponseTemplate::new(500)),
        ("hanging", ResponseTemplate::new(204).set_delay(FOR_EVER)),
        ("", ResponseTemplate::new(204)),
    ];
    for (word, answer) in answers {
        Mock::given(body_string_contains(word))
            .respond_with(answer)
            .mount(&siem)
            .await;
    }
    let (installation, connector) = sending_to(&siem, "webhook");
    let gateway = installation.serve();
    gateway.post(&connector, &named("failing", 10)).await;
    let hanging = gateway
        .post(&connector, &named("hanging", 10))
        .await
        .job_ids();
    // All ten hang at the same time.
    eventually("each has been tried", async || {
        let sent = siem.received_requests().await.unwrap();
        hanging.iter().all(|id| {
            sent.iter()
                .any(|it| it.headers["webhook-id"] == id.as_str())
        })
    })
    .await;

    let good = gateway
        .post(&connector, &attack(0))
        .await
        .job_ids()
        .remove(0);
    gateway
        .job_when(&good, "/delivery/state", "delivered")
        .await;
}

#[tokio::test]
async fn splunk_s_collector_gets_batches_and_a_bad_event_costs_no_other() {
    let siem = MockServer::start().await;
    let indexed = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let index = std::sync::Arc::clone(&indexed);
    // Splunk indexes the events before a bad one, and none after it.
    let collect = move |request: &Request| {
        for (position, line) in String::from_utf8_lossy(&request.body).lines().enumerate() {
            let event: Value = serde_json::from_str(line).unwrap();
            if event["event"]["alert_id"] == "a30" {
                let refusal = json!({"code": 6, "invalid-event-number": position});
                return ResponseTemplate::new(400).set_body_json(refusal);
            }
            index
                .lock()
                .unwrap()
                .push(event["event"]["alert_id"].to_string());
        }
        ResponseTemplate::new(200).set_body_json(json!({"code": 0}))
    };
    Mock::given(method("POST"))
        .respond_with(collect)
        .mount(&siem)
        .await;

    // All are judged before any is sent.
    let (installation, connector) = sending_to(&siem, "splunk_hec");
    let intake = installation.start(&[], &["serve", "--no-worker"]);
    let ids = intake
        .post(&connector, &(0..60).map(attack).collect())
        .await
        .job_ids();
    intake.stop();
    let worker = installation.start(&[], &["worker"]);
    let pending = || installation.output(&["deliveries", "list", "--state", "pending"], "");
    eventually("all are judged", async || {
        pending().lines().count() == ids.len()
    })
    .await;
    worker.stop();

    let _gateway = installation.serve();
    eventually("all have ended", async || pending().is_empty()).await;
    let first = siem.received_requests().await.unwrap().remove(0);
    assert_eq!(String::from_utf8_lossy(&first.body).lines().count(), 60);
    let mut indexed = indexed.lock().unwrap().clone();
    assert_eq!(indexed.len(), 59);
    indexed.sort();
    indexed.dedup();
    assert_eq!(indexed.len(), 59, "none was indexed twice");
    let dead = installation.output(&["deliveries", "list"], "");
    assert!(
        dead.lines().count() == 1 && dead.contains(&ids[30]),
        "{dead}"
    );
}

#[tokio::test]
async fn removing_a_connector_says_what_it_leaves_undelivered() {
    let siem = MockServer::start().await;
    Mock::given(method("POST"))
        .respond_with(ResponseTemplate::new(503))
        .mount(&siem)
        .await;
    let (installation, connector) = sending_to(&siem, "webhook");
    let gateway = installation.serve();
    for id in gateway.post(&connector, &named("a", 3)).await.job_ids() {
        gateway.job_when(&id, "/state", "done").await;
    }
    gateway.stop();

    let said = installation.output(&["connector", "remove", "waf"], "");
    assert!(said.contains("3 verdicts had not been delivered"), "{said}");
    for arguments in [&["deliveries", "list"][..], &["deliveries", "list", "waf"]] {
        assert_eq!(installation.output(arguments, "").lines().count(), 3);
    }
}
