//! One damaged row is named, can be removed, and stops nothing else.

use reqwest::Method;
use serde_json::json;
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{attack, complaint};
use crate::support::http::send;
use crate::support::product::Installation;

#[tokio::test]
async fn a_damaged_connector_stops_no_other_and_can_be_removed() {
    let (installation, siem) = (Installation::embedded(), MockServer::start().await);
    Mock::given(method("POST"))
        .respond_with(ResponseTemplate::new(204))
        .mount(&siem)
        .await;
    let [bad, good] = ["bad", "good"].map(|name| {
        let connector = installation.add_connector(name, "generic", &[]);
        let destination = json!({"kind": "webhook", "url": siem.uri(), "secret": connector.secret});
        installation.set(name, &json!({"destination": destination}));
        connector
    });
    let intake = installation.start(&[], &["serve", "--no-worker"]);
    let orphan = intake.post(&bad, &attack(0)).await.job_ids().remove(0);
    intake.stop();
    let damage =
        "UPDATE connectors SET sealed_settings = substr(sealed_settings, 1, 60) WHERE name = 'bad'";
    installation.run_sql(damage).await;

    let gateway = installation.serve();
    let id = gateway.post(&good, &attack(1)).await.job_ids().remove(0);
    gateway.job_when(&id, "/delivery/state", "delivered").await;
    gateway.job_when(&orphan, "/state", "done").await;
    let refused = gateway.post(&bad, &attack(2)).await;
    let message = refused.body["message"].as_str().unwrap();
    assert!(
        refused.status == 503 && message.contains("connector bad is damaged"),
        "{message}"
    );
    let metrics = gateway
        .request(Method::GET, "/metrics")
        .send()
        .await
        .unwrap();
    let metrics = metrics.text().await.unwrap();
    for line in [
        "database_up 1",
        "damaged_settings 1",
        r#"queue_jobs{connector="good"}"#,
    ] {
        assert!(metrics.contains(line), "{line}");
    }
    assert!(complaint(&installation, &["doctor"]).contains("broken  the connector bad is damaged"));
    for command in [
        "connector list",
        "deliveries list",
        "retention sweep",
        "keys rotate",
    ] {
        installation.output(&Vec::from_iter(command.split(' ')), "");
    }

    let said = installation.output(&["connector", "remove", "bad"], "");
    assert!(said.contains("1 verdicts"), "{said}");
    installation.output(&["database", "check"], "");
}

#[tokio::test]
async fn the_check_names_each_damaged_row_and_removes_only_those() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    installation.output(&["policy", "set", "--threshold", "50"], "");
    let gateway = installation.serve();
    let ids = gateway
        .post(&connector, &(0..3).map(attack).collect())
        .await
        .job_ids();
    for id in &ids {
        gateway.job_when(id, "/state", "done").await;
    }
    let damage = format!(
        "UPDATE verdicts SET judgement = '{{' WHERE id = '{}';
         UPDATE raw_alerts SET sealed_alert = substr(sealed_alert, 1, 40) WHERE id = '{}';
         UPDATE configuration SET sealed_value = substr(sealed_value, 1, 40) WHERE id = 'policy'",
        ids[0], ids[1]
    );
    installation.run_sql(&damage).await;
    let listed = async || {
        let list = send(gateway.as_admin(Method::GET, "/v1/jobs")).await.body;
        list["jobs"].as_array().unwrap().len()
    };
    assert_eq!(listed().await, 2);

    let found = complaint(&installation, &["database", "check"]);
    let named = [
        format!("the job {}", ids[0]),
        format!("the raw alert {}", ids[1]),
        "`policy`".to_owned(),
    ];
    assert!(named.iter().all(|name| found.contains(name)), "{found}");
    let removed = installation.output(&["database", "check", "--remove"], "");
    assert_eq!(removed.lines().count(), 3);
    installation.output(&["database", "check"], "");
    installation.output(&["audit", "verify"], "");
    assert_eq!(listed().await, 2);
}

#[tokio::test]
async fn a_damaged_row_under_a_legal_hold_is_not_removed() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let ids = gateway.post(&connector, &attack(0)).await.job_ids();
    let hold = gateway.as_admin(Method::PUT, &format!("/v1/jobs/{}/hold", ids[0]));
    assert_eq!(send(hold.body(r#"{"held": true}"#)).await.status, 200);
    let damage = "UPDATE raw_alerts SET sealed_alert = substr(sealed_alert, 1, 40)";
    installation.run_sql(damage).await;

    let refusal = complaint(&installation, &["database", "check", "--remove"]);
    assert!(refusal.contains("a legal hold is on"), "{refusal}");
    assert!(complaint(&installation, &["database", "check"]).contains(&ids[0]));
}

#[test]
fn a_status_with_a_point_is_read_and_a_wrong_choice_lists_the_right_ones() {
    let mut alert = attack(0);
    alert["status"] = json!(403.0);
    let installation = Installation::embedded().with("SENTINEL_LOG_FORMAT", "JSON");
    assert_eq!(installation.verify(&[alert])[0]["alert"]["status"], 403);

    let wrong = installation.with("SENTINEL_LOG_FORMAT", "yaml");
    let said = complaint(&wrong, &["connector", "list"]);
    assert!(
        said.contains("`log_format`") && said.contains("`text` or `json`"),
        "{said}"
    );
}
