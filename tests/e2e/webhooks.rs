//! What the gateway accepts, what it refuses, and what it keeps.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::http::{send, signed, signed_as};
use crate::support::product::{Connector, Installation, Server};
use crate::support::{CLEARED, REPRODUCED, eventually};
use crate::vendors::Service;
use crate::vendors::splunk::Collector;

fn generic(installation: &Installation) -> (Connector, Server) {
    (
        installation.add_connector("waf", "generic", &["--rate-limit", "0"]),
        installation.serve(),
    )
}

fn waiting(connector: &Connector) -> Connector {
    Connector {
        path: format!("{}?wait=55", connector.path),
        secret: connector.secret.clone(),
    }
}

fn numbered(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| flagged("sqli", &format!("{n} OR 1=1")).alert())
        .collect()
}

#[tokio::test]
async fn a_repeat_gets_the_same_jobs_and_a_reused_id_loses_nothing() {
    let installation = Installation::embedded();
    let (connector, gateway) = generic(&installation);
    let deliver = async |id: &str, alerts: &[Value]| {
        let request = gateway.request(Method::POST, &connector.path);
        send(signed_as(
            request,
            &connector.secret,
            &json!(alerts).to_string(),
            id,
            chrono::Utc::now().timestamp(),
        ))
        .await
    };
    let alerts = numbered(3);
    let (first, repeat) = tokio::join!(deliver("one", &alerts[..2]), deliver("one", &alerts[..2]));
    assert_eq!(
        (first.status, first.job_ids(), first.header("location")),
        (202, repeat.job_ids(), repeat.header("location"))
    );
    let overlapping = deliver("one", &alerts[1..]).await.job_ids();
    assert_eq!(overlapping[0], first.job_ids()[1]);
    assert!(!first.job_ids().contains(&overlapping[1]));
}

#[tokio::test]
async fn a_sender_can_wait_or_poll_for_its_own_jobs_only() {
    let installation = Installation::embedded();
    let (connector, gateway) = generic(&installation);
    let other = installation.add_connector("other", "generic", &[]);
    let answer = gateway
        .post(
            &waiting(&connector),
            &json!([flagged("sqli", "O'Brien").alert(), {"id": "empty"}]),
        )
        .await;
    assert_eq!(
        (answer.status, &answer.body["jobs"][0]["verdict"]),
        (200, &json!(CLEARED))
    );
    assert_eq!(answer.body["jobs"][1]["verdict"], "INCONCLUSIVE");

    let get = async |path: &str, secret: &str| {
        send(signed(gateway.request(Method::GET, path), secret, ""))
            .await
            .status
    };
    let receipt = answer
        .header("location")
        .strip_prefix(&gateway.url)
        .unwrap();
    for path in [receipt, &format!("/v1/jobs/{}", answer.job_ids()[0])] {
        assert_eq!(
            (
                get(path, &connector.secret).await,
                get(path, &other.secret).await
            ),
            (200, 401)
        );
    }
    assert_eq!(
        get(&receipt.replace("/waf/", "/other/"), &other.secret).await,
        404
    );
}

#[tokio::test]
async fn a_sender_that_asks_after_a_replay_is_told_to_leave_its_alert_open() {
    let installation = Installation::embedded();
    let (connector, gateway) = generic(&installation);
    let alert = flagged("sqli", "O'Brien").alert();
    let answer = gateway.post(&waiting(&connector), &alert).await;
    assert_eq!(answer.body["jobs"][0]["stays_open"], false);

    let job = format!("/v1/jobs/{}", answer.job_ids()[0]);
    let replay = send(gateway.as_admin(Method::POST, &format!("{job}/replay"))).await;
    let replay_id = replay.body["id"].as_str().unwrap();
    gateway.job_when(replay_id, "/state", "done").await;

    let receipt = answer.header("location").trim_start_matches(&gateway.url);
    for (path, pointer) in [(receipt, "/jobs/0/stays_open"), (&job, "/stays_open")] {
        let request = signed(gateway.request(Method::GET, path), &connector.secret, "");
        let body = send(request).await.body;
        assert_eq!(body.pointer(pointer), Some(&json!(true)), "{path}");
    }
}

#[tokio::test]
async fn strangers_cannot_use_up_a_connector_s_quota() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &["--rate-limit", "1"]);
    let stranger = Connector {
        path: connector.path.clone(),
        ..installation.add_connector("other", "generic", &[])
    };
    let (gateway, alert) = (installation.serve(), json!({"id": "a"}));
    for _ in 0..10 {
        assert_eq!(gateway.post(&stranger, &alert).await.status, 401);
    }
    assert_eq!(gateway.post(&connector, &alert).await.status, 202);
    eventually("the limit is reached", async || {
        let answer = gateway.post(&connector, &alert).await;
        answer.status == 429 && answer.header("retry-after") == "1"
    })
    .await;
}

#[tokio::test]
async fn bad_input_is_told_its_cause_and_nothing_of_it_is_stored() {
    let installation = Installation::embedded()
        .with("SENTINEL_MAX_BODY_BYTES", "20000")
        .with("SENTINEL_MAX_ALERTS_PER_REQUEST", "3");
    let (connector, gateway) = generic(&installation);
    let table = [
        (String::new(), 400, "empty"),
        ("{\"id\": ".to_owned(), 400, "JSON"),
        (
            json!([{"id": "good"}, {"id": "bad", "request": {"headers": 7}}]).to_string(),
            400,
            "/request/headers",
        ),
        ("[".repeat(5000), 400, "128"),
        (json!(numbered(4)).to_string(), 413, "at most 3"),
        (" ".repeat(20_001), 413, "20000 bytes"),
    ];
    for (body, status, cause) in table {
        let answer = send(signed(
            gateway.request(Method::POST, &connector.path),
            &connector.secret,
            &body,
        ))
        .await;
        assert_eq!(
            (answer.status, answer.header("content-type")),
            (status, "application/problem+json")
        );
        assert!(
            answer.body["message"].as_str().unwrap().contains(cause),
            "{}",
            answer.body
        );
    }
    gateway
        .post(&waiting(&connector), &json!({"id": "last"}))
        .await;
    gateway.stop();
    assert_eq!(installation.log().matches("judged").count(), 1);
}

#[tokio::test]
async fn every_accepted_alert_gets_one_verdict_through_kill_9() {
    let installation = Installation::embedded();
    let hec = Service::start(Collector::default()).await;
    let (connector, gateway) = generic(&installation);
    let jobs = gateway
        .post(&connector, &json!(numbered(200)))
        .await
        .job_ids();
    drop(gateway);
    // Set only now, so that no delivery is cut off halfway, which HEC could not tell from a new one.
    installation.set(
        "waf",
        &json!({"destination": hec.stand_in.destination(&hec.server.uri())}),
    );
    let gateway = installation.serve();
    for job in &jobs {
        assert_eq!(
            gateway.job_when(job, "/state", "done").await["verdict"],
            REPRODUCED
        );
    }
    gateway
        .job_when(&jobs[199], "/delivery/state", "delivered")
        .await;
    let shown = hec.stand_in.shown();
    assert_eq!(shown.iter().collect::<BTreeSet<_>>().len(), shown.len());
}

#[tokio::test]
#[ignore = "slow"]
async fn a_kibana_summary_of_a_thousand_alerts_is_judged_whole() {
    let installation = Installation::embedded();
    let (connector, gateway) = (
        installation.add_connector("kibana", "elastic", &[]),
        installation.serve(),
    );
    let alert = |n| json!({"_id": format!("a{n}"), "url": {"original": format!("/p?id={n}+OR+1=1")}, "message": "x".repeat(6000)});
    let jobs = gateway
        .post(
            &connector,
            &json!({"alerts": (0..1000).map(alert).collect::<Vec<_>>()}),
        )
        .await
        .job_ids();
    assert_eq!(jobs.iter().collect::<BTreeSet<_>>().len(), 1000);
    for job in &jobs {
        assert_eq!(
            gateway.job_when(job, "/state", "done").await["verdict"],
            REPRODUCED
        );
    }
}

#[tokio::test]
async fn a_silent_siem_does_not_hold_up_another() {
    let installation = Installation::embedded();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hec = Service::start(Collector::default()).await;
    let (stuck, well) = (
        hec.connect(&installation, "a"),
        hec.connect(&installation, "b"),
    );
    installation.set(
        "a",
        &json!({"destination": hec.stand_in.destination(&format!("http://{}", silent.local_addr().unwrap()))}),
    );
    let gateway = installation.serve();
    let hanging = gateway
        .post(&stuck, &hec.stand_in.webhook(0))
        .await
        .job_ids()
        .remove(0);
    eventually("its delivery has begun", async || {
        gateway.job(&hanging).await["delivery"]["attempts"] == 1
    })
    .await;
    gateway
        .job_when(
            &gateway
                .post(&well, &hec.stand_in.webhook(1))
                .await
                .job_ids()[0],
            "/delivery/state",
            "delivered",
        )
        .await;
    assert_eq!(
        gateway.job(&hanging).await["delivery"]["last_error"],
        Value::Null,
        "the first try still hangs"
    );
}

#[tokio::test]
async fn secrets_stay_out_of_replies_logs_and_files_and_raw_alerts_are_purged() {
    let installation = Installation::embedded().with("SENTINEL_LOG", "trace");
    let (connector, gateway) = generic(&installation);
    let destination =
        json!({"kind": "splunk_hec", "url": "http://127.0.0.1:1", "token": "PLANTED-token"});
    let patch = async |body| {
        send(
            gateway
                .as_admin(Method::PATCH, "/v1/connectors/waf")
                .body(Value::to_string(&body)),
        )
        .await
    };
    let settings = patch(json!({"destination": destination})).await;
    let request = json!({
        "method": "POST", "path": "/login", "query": "api_key=PLANTED", "body": "user=ann&password=x'+OR+1=1--",
        "headers": [["Authorization", "Bearer PLANTED"], ["Cookie", "id=PLANTED"]],
    });
    let id = gateway
        .post(
            &waiting(&connector),
            &json!({"id": "a", "request": request}),
        )
        .await
        .job_ids()
        .remove(0);
    let job = gateway.job(&id).await;
    assert_eq!(
        [&job["evidence"]["parameter"], &job["evidence"]["input"]],
        ["body.password", "x' OR 1=1--"]
    );

    let files = std::fs::read_dir(installation.path("data"))
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored: String = files
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect();
    for text in [
        &stored,
        &installation.log(),
        &job.to_string(),
        &settings.body.to_string(),
    ] {
        assert!(!text.contains("PLANTED") && !text.contains(&connector.secret));
    }
    assert!(!installation.log().contains("1=1"));

    let sweep = async || {
        send(gateway.as_admin(Method::POST, "/v1/retention/sweep"))
            .await
            .body["raw_alerts"]
            .clone()
    };
    assert_eq!(
        (sweep().await, &job["raw_available"]),
        (json!(0), &json!(true))
    );
    assert_eq!(patch(json!({"raw_retention": "soon"})).await.status, 400);
    patch(json!({"raw_retention": "0s"})).await;
    sweep().await;
    let job = gateway.job(&id).await;
    assert_eq!(
        (&job["raw_available"], &job["verdict"]),
        (&json!(false), &json!(REPRODUCED))
    );
}
