//! Which alert goes first. The tests compare the order of verdicts, and never their speed.

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use super::{attack, with_query};
use crate::support::http::send;
use crate::support::product::{Installation, Server};
use crate::support::{REPRODUCED, needs};

async fn decided_at(gateway: &Server, id: &str) -> DateTime<Utc> {
    let job = gateway.job_when(id, "/state", "done").await;
    job["decided_at"].as_str().unwrap().parse().unwrap()
}

fn blocked(mut alert: Value, is_blocked: bool) -> Value {
    alert["blocked"] = json!(is_blocked);
    alert
}

#[tokio::test]
async fn an_alert_that_the_waf_let_through_goes_ahead_of_blocked_ones() {
    let installation = Installation::embedded().with("SENTINEL_REPLAYS", "1");
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let backlog = (0..300)
        .map(|number| blocked(attack(number), true))
        .collect();
    let backlog = gateway.post(&connector, &backlog).await.job_ids();
    let urgent = gateway
        .post(&connector, &blocked(attack(300), false))
        .await
        .job_ids();

    let _worker = installation.start(&[], &["worker"]);
    assert!(decided_at(&gateway, &urgent[0]).await < decided_at(&gateway, &backlog[20]).await);
}

#[tokio::test]
async fn alerts_that_run_to_their_deadline_hold_up_no_quick_one() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let installation = installation
        .with("SENTINEL_REPLAYS", "2")
        .with("SENTINEL_POLICY__DEADLINE_MS", "60000");
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let endless = |number| {
        with_query(
            &format!("s{number}"),
            &format!("n={number}&page=data:,<?while(true);?>"),
        )
    };
    let slow = gateway
        .post(&connector, &(0..4).map(endless).collect())
        .await
        .job_ids();

    for number in 0..5 {
        let quick = gateway.post(&connector, &attack(number)).await.job_ids();
        gateway.job_when(&quick[0], "/verdict", REPRODUCED).await;
    }
    assert_ne!(gateway.job(&slow[3]).await["state"], "done");
}

#[tokio::test]
async fn an_alert_that_needs_a_database_is_not_starved_by_a_backlog() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let installation = installation.with("SENTINEL_REPLAYS", "1");
    let [first, second] =
        ["first", "second"].map(|name| installation.add_connector(name, "generic", &[]));
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let slow = gateway
        .post(&first, &with_query("slow", "q=root'+%23"))
        .await
        .job_ids();
    let backlog = gateway
        .post(&first, &(0..400).map(attack).collect())
        .await
        .job_ids();
    gateway
        .post(&second, &(400..800).map(attack).collect())
        .await;

    let _worker = installation.start(&[], &["worker"]);
    gateway.job_when(&slow[0], "/verdict", REPRODUCED).await;
    assert!(decided_at(&gateway, &slow[0]).await < decided_at(&gateway, &backlog[150]).await);
}

#[tokio::test]
async fn many_connectors_share_their_clean_containers() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let installation = installation
        .with("SENTINEL_REPLAYS", "1")
        .with("SENTINEL_SANDBOX__WARM", "0");
    let gateway = installation.serve();
    for number in 0..6 {
        let connector = installation.add_connector(&format!("waf{number}"), "generic", &[]);
        let id = gateway
            .post(&connector, &attack(number))
            .await
            .job_ids()
            .remove(0);
        gateway.job_when(&id, "/verdict", REPRODUCED).await;
    }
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
            .contains("sandboxes_started_total 1\n")
    );
}

#[tokio::test]
async fn a_crowd_of_waiting_senders_and_event_streams_all_get_their_answers() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let accepted = gateway
        .post(&connector, &(0..3).map(attack).collect())
        .await;
    let receipt = format!(
        "{}?wait=55",
        accepted.header("location").trim_start_matches(&gateway.url)
    );
    let open = |_| gateway.as_admin(Method::GET, "/v1/events").send();
    let streams = futures_util::future::join_all((0..40).map(open)).await;

    let _worker = installation.start(&[], &["worker"]);
    let wait = |_| send(gateway.as_admin(Method::GET, &receipt));
    for answer in futures_util::future::join_all((0..40).map(wait)).await {
        assert_eq!((answer.status, answer.job_ids()), (200, accepted.job_ids()));
    }
    for stream in streams {
        let (mut stream, mut seen) = (stream.unwrap(), String::new());
        while seen.matches("verdict_reached").count() < 3 {
            seen += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
        }
        assert!(
            accepted
                .job_ids()
                .iter()
                .all(|id| seen.matches(id).count() == 1),
            "{seen}"
        );
    }
}
