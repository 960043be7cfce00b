//! The queue through the API, on both databases.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ATTACK, DOUBTFUL, HARMLESS, Team, alert, with};
use crate::support::cases::HOST;
use crate::support::http::send;
use crate::support::postgres::Postgres;
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED, eventually};

#[tokio::test]
async fn a_queue_is_worked_and_suppressed_on_sqlite() {
    work_the_queue(&Team::new()).await;
    suppress(&Team::new()).await;
}

#[tokio::test]
async fn a_queue_is_worked_and_suppressed_on_postgresql() {
    if let Some((first, second)) = Postgres::start().zip(Postgres::start()) {
        work_the_queue(&Team::of(first.as_store_of(Installation::embedded()))).await;
        suppress(&Team::of(second.as_store_of(Installation::embedded()))).await;
    }
}

async fn work_the_queue(team: &Team) {
    let late = with(
        alert("doubted", "q", DOUBTFUL),
        "time",
        "06/Mar/2026:23:30:00 -0500",
    );
    let blocked = with(
        with(alert("blocked", "q", ATTACK), "blocked", true),
        "status",
        403,
    );
    let alerts = [
        alert("passed", "q", ATTACK),
        late,
        blocked,
        alert("cleared", "q", HARMLESS),
    ];
    let ids = team.judge(&alerts).await;
    for (query, expected) in [
        ("triage=open", &["passed", "doubted", "blocked"][..]),
        ("triage=closed", &["cleared"]),
        ("priority=low", &["blocked"]),
        ("status=403&rule=942430&q=942430", &["blocked"]),
        ("from=2026-03-07&to=2026-03-07", &["doubted"]),
        ("rule=941100", &[]),
    ] {
        assert_eq!(team.listed(query).await, expected, "{query}");
    }
    let eleven_words = format!("/v1/jobs?q={}", "a+".repeat(11));
    assert_eq!(team.get(&eleven_words).await["status"], 400);
    let open = team.get("/v1/overview").await["open"].take();
    assert_eq!(open, json!({"high": 1, "medium": 1, "low": 1}));

    let bulk = async |query: &str, body| team.post(&format!("/v1/jobs/bulk?{query}"), body).await;
    team.post("/v1/users", json!({"name": "bo", "role": "analyst"}))
        .await;
    for refused in [
        json!({"action": "close"}),
        json!({"action": "note", "all": true}),
        json!({"action": "assign", "owner": "nobody", "all": true}),
    ] {
        assert_eq!(bulk("", refused.clone()).await.status, 400, "{refused}");
    }
    let close_all = json!({"action": "close", "all": true});
    for mistyped in ["source=192.0.2.7", "q="] {
        assert_eq!(bulk(mistyped, close_all.clone()).await.status, 400);
    }
    assert_eq!(bulk("q=absent=", close_all).await.body["changed"], 0);
    bulk(
        "",
        json!({"action": "assign", "owner": "bo", "jobs": ids[..2]}),
    )
    .await;
    assert_eq!(team.listed("owner=bo").await, ["passed", "doubted"]);

    // What was judged after the analyst read the list is left alone.
    let stale = json!({"action": "close", "all": true, "seen_at": "2020-01-01T00:00:00Z"});
    assert_eq!(bulk("", stale).await.body["changed"], 0);
    let campaign = team.get("/v1/campaigns?triage=open").await["campaigns"][0]["id"].take();
    let closing = json!({"action": "close", "campaigns": [campaign], "note": "our own scanner"});
    assert_eq!(
        bulk("", closing).await.body,
        json!({"changed": 3, "skipped": 1})
    );
    assert_eq!(
        team.get("/v1/campaigns?triage=open").await["campaigns"],
        json!([])
    );
    let timeline = team.get(&format!("/v1/jobs/{}/timeline", ids[0])).await["timeline"].take();
    let last = timeline.as_array().unwrap().last().unwrap();
    assert_eq!(
        [&last["action"], &last["reason"]],
        ["closed", "our own scanner"]
    );

    let overruling = json!({"action": "overrule", "verdict": REPRODUCED, "note": "n", "all": true});
    bulk(&format!("verdict={CLEARED}"), overruling).await;
    assert_eq!(team.listed("triage=open&priority=high").await, ["cleared"]);
    let totals = team.get("/v1/overview").await["totals"].take();
    assert_eq!(
        totals,
        json!({"reproduced": 3, "cleared": 0, "undecided": 1})
    );
    let report = team.download("/v1/report.html").await;
    assert!(report.contains(r#"id="no-analyst">25.0%"#), "{report}");
}

async fn suppress(team: &Team) {
    let before = [
        alert("old", "text", ATTACK),
        alert("cleared", "text", HARMLESS),
    ];
    team.judge(&before).await;
    let wanted = json!({
        "host": HOST, "route": "/posts/1", "parameters": ["query.text"],
        "rules": ["942100", "942430"], "reason": "tutorials", "expires_in": "30d",
    });
    let preview = async |wanted: Value| team.post("/v1/suppressions/preview", wanted).await.body;
    let would = preview(wanted.clone()).await;
    assert_eq!(
        [&would["jobs"], &would["open"], &would["reproduced"]],
        [1, 1, 1]
    );
    assert_eq!(
        preview(with(wanted.clone(), "rules", json!(["942100"]))).await["jobs"],
        0
    );
    assert_eq!(team.listed("triage=open").await, ["old"]);

    let added = team.post("/v1/suppressions", wanted.clone()).await.body;
    assert_eq!(added["hidden"], 1);
    let mut behind_a_decoy = alert("decoy", "text", HARMLESS);
    behind_a_decoy["request"]["query"] = json!("text=O%27Brien&id=1+OR+1%3D1");
    let mut other_host = alert("other host", "text", ATTACK);
    other_host["request"]["headers"] = json!([["Host", "api.example.com"]]);
    let mut unplaced = alert("unplaced", "text", HARMLESS);
    unplaced["rule"] = json!({"id": "942100", "class": "sqli"});
    unplaced["request"]["query"] = Value::Null;
    let beside_a_covered_attack = |id: &str, other: &str| {
        let mut alert = alert(id, "text", ATTACK);
        alert["request"]["query"] = json!(format!("text=1'+OR+'1'='1&{other}"));
        alert
    };
    let mut padded = alert("padded", "text", ATTACK);
    padded["request"]["body"] = json!("a=1&".repeat(30_000));
    let others = [
        beside_a_covered_attack("second attack", "id=1;id"),
        beside_a_covered_attack("second doubt", "id=frobnicate(a,b)"),
        beside_a_covered_attack("second sign", "id[$ne]=1"),
        padded,
        unplaced,
        alert("other parameter", "q", ATTACK),
        behind_a_decoy,
        other_host,
    ];
    let covered = [
        alert("a new one", "text", DOUBTFUL),
        beside_a_covered_attack("with data", "id=O'Brien"),
    ];
    let ids = team.judge(&[&others[..], &covered].concat()).await;
    assert_eq!(
        team.listed("triage=suppressed").await,
        ["with data", "old", "a new one"]
    );
    let second_attack = team.get(&format!("/v1/jobs/{}", ids[0])).await;
    assert_eq!(second_attack["other_parameters"], json!(["query.id"]));
    assert_eq!(team.listed("triage=open").await.len(), others.len());

    let path = format!("/v1/suppressions/{}", added["id"].as_str().unwrap());
    assert_eq!(
        send(team.gateway.as_admin(Method::DELETE, &path))
            .await
            .status,
        204
    );
    assert_eq!(team.listed("triage=open").await.len(), others.len() + 3);

    team.post("/v1/suppressions", with(wanted, "expires_in", "1ms"))
        .await;
    team.judge(&[alert("after its end", "text", ATTACK)]).await;
    assert_eq!(team.listed("triage=open&q=after").await, ["after its end"]);
}

#[tokio::test]
async fn a_token_expires_and_the_trail_has_dates_and_exports() {
    let team = Team::new();
    let status_with = async |expires_in: &str| {
        let grant = json!({"name": expires_in, "role": "viewer", "expires_in": expires_in});
        let token = team.post("/v1/tokens", grant).await.body["token"].take();
        let request = || team.gateway.request(Method::GET, "/v1/jobs");
        if expires_in == "1ms" {
            let is_refused = async || {
                send(request().bearer_auth(token.as_str().unwrap()))
                    .await
                    .status
                    == 401
            };
            eventually("the token expires", is_refused).await;
        }
        send(request().bearer_auth(token.as_str().unwrap()))
            .await
            .status
    };
    assert_eq!(
        [status_with("1h").await, status_with("1ms").await],
        [200, 401]
    );

    team.download("/v1/jobs.csv").await;
    let exports = async |dates| {
        team.get(&format!("/v1/audit?action=exported&{dates}"))
            .await
    };
    assert_eq!(
        exports("from=2020-01-01").await["entries"][0]["subject"],
        "jobs.csv"
    );
    assert_eq!(exports("to=2020-01-01").await["entries"], json!([]));
}
