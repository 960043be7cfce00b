//! Several destinations on one connector.

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{ATTACK, HARMLESS, Team, alert, with};
use crate::support::cases::HOST;
use crate::support::http::send;
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED, eventually};

async fn receiver(status: u16) -> MockServer {
    let server = MockServer::start().await;
    let reply = ResponseTemplate::new(status);
    Mock::given(wiremock::matchers::any())
        .respond_with(reply)
        .mount(&server)
        .await;
    server
}

/// The bodies that a receiver has had, once it has had this many.
async fn bodies(receiver: &MockServer, count: usize) -> Vec<Value> {
    let requests = async || receiver.received_requests().await.unwrap();
    eventually("the messages arrive", async || {
        requests().await.len() >= count
    })
    .await;
    requests()
        .await
        .iter()
        .map(|it| it.body_json().unwrap())
        .collect()
}

#[tokio::test]
async fn each_destination_has_its_own_filter_headers_and_retries() {
    let team =
        Team::of(Installation::embedded().with("SENTINEL_PUBLIC_URL", "http://gateway.test"));
    let (siem, tickets, down) = (
        receiver(204).await,
        receiver(201).await,
        receiver(503).await,
    );
    let tickets_settings = json!({
        "kind": "template", "url": tickets.uri(), "min_priority": "high", "digest_seconds": 0,
        "headers": {"Authorization": "Basic c2VjcmV0"}, "body": {"summary": "{{title}}", "url": "{{link}}"},
    });
    let settings = json!({
        "destination": {"kind": "webhook", "url": siem.uri(), "secret": team.connector.secret},
        "destinations": {"tickets": tickets_settings, "chat": {"kind": "teams", "url": down.uri()}},
    });
    team.installation.set("waf", &settings);
    assert!(
        !team
            .get("/v1/connectors")
            .await
            .to_string()
            .contains("c2VjcmV0")
    );

    let ids = team
        .judge(&[
            alert("attack", "q", ATTACK),
            alert("cleared", "q", HARMLESS),
        ])
        .await;
    let link = |n: usize| format!("http://gateway.test/jobs/{}", ids[n]);
    let ticket = json!({"summary": format!("High: sqli on {HOST}"), "url": link(0)});
    let events = bodies(&siem, 2).await;
    assert_eq!(bodies(&tickets, 1).await, [ticket]);
    let request = tickets.received_requests().await.unwrap().remove(0);
    assert_eq!(request.headers["authorization"], "Basic c2VjcmV0");
    let first = events
        .iter()
        .find(|it| it["alert_id"] == "cleared")
        .unwrap();
    assert_eq!(
        json!(
            [
                "source_ip",
                "request_host",
                "rule_ids",
                "http_status",
                "link"
            ]
            .map(|key| &first[key])
        ),
        json!(["192.0.2.7", HOST, ["942100", "942430"], 200, link(1)])
    );

    // An overruling goes where the verdict went, and where its new priority takes it.
    let overruling = json!({"verdict": REPRODUCED, "reason": "PLANTED"});
    team.post(&format!("/v1/jobs/{}/overrule", ids[1]), overruling)
        .await;
    let second = bodies(&siem, 3).await.remove(2);
    assert_eq!(
        [&second["verdict"], &second["original_verdict"]],
        [REPRODUCED, CLEARED]
    );
    assert_ne!(second["message_id"], first["message_id"]);
    assert!(!second.to_string().contains("PLANTED"));
    assert_eq!(bodies(&tickets, 2).await[1]["url"], link(1));

    bodies(&down, 2).await;
    send(
        team.gateway
            .as_admin(Method::DELETE, "/v1/connectors/waf/destinations/chat"),
    )
    .await;
    let dead = team.get("/v1/connectors/waf/deliveries").await["deliveries"].take();
    let dead = dead.as_array().unwrap();
    assert!(
        dead.len() >= 2 && dead.iter().all(|it| it["destination"] == "chat"),
        "{dead:?}"
    );
}

#[tokio::test]
async fn a_flood_reaches_a_chat_as_a_digest_that_counts_every_alert() {
    const FLOOD: usize = 150;
    let (team, chat) = (Team::new(), receiver(200).await);
    let slack = json!({"kind": "slack", "url": chat.uri(), "digest_seconds": 3600});
    let saved = team
        .post(
            "/v1/connectors/waf/destinations",
            json!({"destination": slack}),
        )
        .await;
    assert_eq!(saved.body["destination"]["kind"], "slack");
    let first = team.judge(&[alert("first", "q", ATTACK)]).await;
    team.gateway
        .job_when(&first[0], "/delivery/state", "delivered")
        .await;

    let blocked = |n: usize| with(alert(&n.to_string(), "q", ATTACK), "blocked", true);
    team.judge(&Vec::from_iter((0..FLOOD).map(blocked))).await;
    assert_eq!(bodies(&chat, 1).await.len(), 1);
    team.installation.set(
        "waf",
        &json!({"destination": with(slack, "digest_seconds", 1)}),
    );
    let messages = bodies(&chat, 2).await;
    assert_eq!(messages[1]["text"], format!("{FLOOD} alerts: {FLOOD} low"));
}
