//! Twins in a running gateway: their queue, what a SIEM is told, and findings.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{HEAD, alert, image, installation, php_twin};
use crate::support::http::send;
use crate::support::postgres::Postgres;
use crate::support::product::{Connector, Installation, Server};
use crate::support::{REPRODUCED, eventually, needs};

const INJECTION: &str = "x' OR '1'='1";

/// A connector whose verdicts go to the server that is returned with it.
async fn connector_with_receiver(installation: &Installation) -> (Connector, MockServer) {
    let receiver = MockServer::start().await;
    let anything = Mock::given(wiremock::matchers::any()).respond_with(ResponseTemplate::new(204));
    anything.mount(&receiver).await;
    let connector = installation.add_connector("waf", "generic", &[]);
    let destination = json!({"kind": "webhook", "url": receiver.uri(), "secret": connector.secret});
    installation.set("waf", &json!({"destination": destination}));
    (connector, receiver)
}

/// The events that a receiver has had about one alert.
async fn events_about(receiver: &MockServer, alert_id: &str) -> Vec<Value> {
    let requests = receiver.received_requests().await.unwrap();
    let events = requests.iter().map(|it| it.body_json::<Value>().unwrap());
    events.filter(|it| it["alert_id"] == alert_id).collect()
}

fn named(id: &str, path: &str, value: &str) -> Value {
    let mut alert = alert("GET", path, value);
    alert["id"] = json!(id);
    alert["rule"]["class"] = json!("sqli");
    alert
}

async fn get(gateway: &Server, path: &str) -> Value {
    send(gateway.as_admin(Method::GET, path)).await.body
}

async fn page(gateway: &Server, path: &str) -> String {
    let response = gateway.as_admin(Method::GET, path).send().await.unwrap();
    response.text().await.unwrap()
}

/// A later build of the PHP application, whose flawed SQL route has the mended code.
fn mended_image(installation: &Installation) -> String {
    let folder = installation.path("mended");
    fs::create_dir(&folder).unwrap();
    let recipe = r#"FROM sentinelsandbox-test-twin:php
USER root
RUN sed -i "s,'/flawed/sql','/gone',; s,'/mended/sql','/flawed/sql'," index.php
USER www-data
"#;
    fs::write(folder.join("Dockerfile"), recipe).unwrap();
    let tag = "--tag=sentinelsandbox-test-twin:mended";
    needs::docker(&[
        "build",
        "-q",
        "--network=none",
        tag,
        folder.to_str().unwrap(),
    ])
    .unwrap()
}

#[tokio::test]
async fn attacks_on_one_flaw_are_one_finding_until_a_new_image_mends_it() {
    if let Some(installation) = installation() {
        follow_a_finding(installation).await;
    }
}

#[tokio::test]
async fn so_they_are_in_a_postgresql_store() {
    let Some((installation, postgres)) = installation().zip(Postgres::start()) else {
        return;
    };
    follow_a_finding(postgres.as_store_of(installation)).await;
}

async fn follow_a_finding(installation: Installation) {
    let installation = installation.with("SENTINEL_TWINS__ALLOWED_IMAGES", "*");
    let (connector, receiver) = connector_with_receiver(&installation).await;
    installation.output(&["twin", "add", "-"], php_twin());
    let gateway = installation.serve();

    let post = async |path, body: Value| {
        send(gateway.as_admin(Method::POST, path).body(body.to_string())).await
    };
    let everything = json!({
        "host": crate::support::cases::HOST, "route": "/flawed/sql", "parameters": ["*"], "rules": ["*"],
        "reason": "noise", "expires_in": "1h",
    });
    post("/v1/suppressions", everything.clone()).await;

    let alerts = json!([
        named("harmless", "/mended/sql", "lamp"),
        named("first", "/flawed/sql", INJECTION),
        named("second", "/flawed/sql", "y' OR 2=2 -- "),
        named("stopped", "/mended/sql", INJECTION),
    ]);
    let ids = gateway.post(&connector, &alerts).await.job_ids();
    let expected = [
        ("no_effect", "none"),
        ("effect", "critical"),
        ("effect", "critical"),
        ("no_effect", "low"),
    ];
    let mut jobs = Vec::new();
    for (id, (result, priority)) in ids.iter().zip(expected) {
        let job = gateway.job_when(id, "/twin/result", result).await;
        assert_eq!(job["priority"], priority, "{job}");
        jobs.push(job);
    }
    assert_eq!(jobs[3]["verdict"], REPRODUCED);
    let listed = get(&gateway, "/v1/jobs?order=urgent").await;
    let listed = listed["jobs"].as_array().unwrap();
    let listed = Vec::from_iter(listed.iter().map(|job| &job["alert"]["id"]));
    assert_eq!(listed, ["second", "first", "stopped", "harmless"]);

    // Neither a suppression nor the closing of a whole search hides an effect.
    let preview = post("/v1/suppressions/preview", everything).await.body;
    assert_eq!([&preview["jobs"], &preview["twin_effects"]], [0, 2]);
    post("/v1/jobs/bulk", json!({"action": "close", "all": true})).await;
    assert_eq!(
        get(&gateway, "/v1/overview").await["open"],
        json!({"critical": 2})
    );
    assert!(
        page(&gateway, "/v1/report.html")
            .await
            .contains(r#"id="findings">1<"#)
    );

    // The cleared verdict has waited, so the SIEM has it once, with the answer.
    gateway
        .job_when(&ids[0], "/delivery/state", "delivered")
        .await;
    let events = events_about(&receiver, "harmless").await;
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| &it["twin_result"])),
        ["no_effect"]
    );
    eventually("the SIEM hears of the effect", async || {
        let events = events_about(&receiver, "first").await;
        let mut events = events.iter();
        events.any(|it| it["priority"] == "critical" && it["twin_image"] == image("php"))
    })
    .await;

    let twin_job = jobs[1]["twin_job_id"].as_str().unwrap();
    let bundle = gateway.as_admin(Method::GET, &format!("/v1/jobs/{twin_job}/evidence"));
    let bundle = bundle.send().await.unwrap().bytes().await.unwrap();
    fs::write(installation.path("bundle"), bundle).unwrap();
    fs::write(
        installation.path("key"),
        installation.output(&["evidence", "key"], ""),
    )
    .unwrap();
    installation.output(&["evidence", "verify", "bundle", "--key", "key"], "");
    let mut bundle =
        zip::ZipArchive::new(fs::File::open(installation.path("bundle")).unwrap()).unwrap();
    let signed = std::io::read_to_string(bundle.by_name("verdict.json").unwrap()).unwrap();
    assert!(
        signed.contains(&image("php")) && signed.contains("no network"),
        "{signed}"
    );
    let shown = page(&gateway, &format!("/jobs/{}", ids[1])).await;
    assert!(
        shown.contains("twin: effect") && shown.contains("WHERE name"),
        "{shown}"
    );

    let findings = async || {
        let findings = get(&gateway, "/v1/findings").await;
        let brief = |it: &Value| json!([it["route"], it["parameter"], it["attacks"], it["state"]]);
        Vec::from_iter(findings["findings"].as_array().unwrap().iter().map(brief))
    };
    assert_eq!(
        findings().await,
        [json!(["/flawed/sql", "query.q", 2, "open"])]
    );

    let toml = php_twin().replace(&image("php"), &mended_image(&installation));
    let saving = gateway.as_admin(Method::POST, "/v1/twins");
    assert_eq!(
        send(saving.body(json!({"toml": toml}).to_string()))
            .await
            .status,
        200
    );
    eventually("the finding is fixed", async || {
        findings().await == [json!(["/flawed/sql", "query.q", 2, "fixed"])]
    })
    .await;
    assert!(page(&gateway, "/twins").await.contains("Fixed"));
    assert!(installation.output(&["twin", "list"], "").contains("fixed"));
    // The attack did work on the build of its day.
    assert_eq!(gateway.job(&ids[1]).await["priority"], "critical");
}

#[tokio::test]
async fn a_twin_that_the_worker_does_not_allow_costs_no_alert_its_verdict() {
    let installation = Installation::embedded();
    let (connector, receiver) = connector_with_receiver(&installation).await;
    let app = format!("[app]\nimage = 'sha256:{}'\nport = 80\n", "0".repeat(64));
    fs::write(installation.path("shop.toml"), format!("{HEAD}{app}")).unwrap();
    fs::write(installation.path("site.toml"), "twins = ['shop.toml']").unwrap();
    assert!(
        installation
            .output(&["apply", "site.toml"], "")
            .contains("save twin shop")
    );
    assert!(
        installation
            .output(&["apply", "site.toml"], "")
            .contains("nothing to change")
    );
    let gateway = installation.serve();

    let mut elsewhere = named("elsewhere", "/p", INJECTION);
    elsewhere["request"]["headers"] = json!([["Host", "blog.example.com"]]);
    let alerts = json!([named("harmless", "/p", "lamp"), elsewhere]);
    let ids = gateway.post(&connector, &alerts).await.job_ids();
    gateway
        .job_when(&ids[0], "/delivery/state", "delivered")
        .await;
    let events = events_about(&receiver, "harmless").await;
    assert_eq!(
        Vec::from_iter(
            events
                .iter()
                .map(|it| json!([it["verdict"], it["twin_reason"]]))
        ),
        [json!(["NOT_REPRODUCED_IN_FIXTURE", "image_not_allowed"])]
    );
    let other = gateway.job_when(&ids[1], "/state", "done").await;
    assert!(other["twin_job_id"].is_null(), "{other}");

    let toml = format!("replay_cleared = false\n{HEAD}{app}");
    installation.output(&["twin", "add", "-"], toml);
    let id = gateway
        .post(&connector, &named("later", "/p", "desk"))
        .await
        .job_ids()
        .remove(0);
    let later = gateway.job_when(&id, "/delivery/state", "delivered").await;
    assert!(later["twin_job_id"].is_null(), "{later}");

    installation.output(&["twin", "remove", "shop"], "");
    assert_eq!(get(&gateway, "/v1/twins").await, json!({"twins": []}));
}

#[test]
fn the_demo_s_twin_tells_a_flawed_route_from_a_mended_one() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let printed = installation.output(&["demo", "--once", "--twin"], "");
    let answers = printed
        .lines()
        .filter_map(|line| line.split_once("twin parcels: "));
    let results = Vec::from_iter(answers.filter_map(|(_, rest)| rest.split('.').next()));
    assert_eq!(results, ["effect", "no_effect"], "{printed}");
}
