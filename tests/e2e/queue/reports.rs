//! The tuning file and the report on a period.

use serde_json::{Value, json};

use super::{ATTACK, DOUBTFUL, HARMLESS, Team, alert, with};
use crate::support::product::Installation;

/// The text of the report's element with this id.
fn figure<'a>(report: &'a str, id: &str) -> &'a str {
    let (_, rest) = report.split_once(&format!(r#"id="{id}">"#)).unwrap();
    rest.split('<').next().unwrap()
}

/// Four alerts of 5 March, of which one needs a look, and one of the next day.
fn five_alerts() -> Vec<Value> {
    let mut hostile = alert("hostile", "q", HARMLESS);
    hostile["rule"]["fired"][0] = json!({"id": "<script>", "name": "<img src=x onerror=go()>"});
    vec![
        alert("attack", "q", ATTACK),
        alert("cleared", "q", HARMLESS),
        with(alert("blocked", "q", DOUBTFUL), "blocked", true),
        hostile,
        with(alert("later", "q", ATTACK), "time", "2026-03-06T00:00:00Z"),
    ]
}

fn assert_counts_one_day(report: &str) {
    assert_eq!(
        [figure(report, "alerts"), figure(report, "no-analyst")],
        ["4", "75.0%"]
    );
    assert!(report.contains("942430") && report.contains("<svg"));
    for loads_or_runs in ["<script", "<img", "<link", "http:", "https:", "url("] {
        assert!(!report.contains(loads_or_runs), "{loads_or_runs}");
    }
}

#[tokio::test]
async fn a_report_goes_by_event_time_and_counts_no_alert_twice() {
    let team = Team::new();
    let ids = team.judge(&five_alerts()).await;
    let replay = team
        .post(&format!("/v1/jobs/{}/replay", ids[0]), json!({}))
        .await;
    let again = team.installation.add_connector("siem", "generic", &[]);
    let mut repeats = team
        .gateway
        .post(&again, &json!(five_alerts()))
        .await
        .job_ids();
    repeats.push(replay.body["id"].as_str().unwrap().to_owned());
    for id in repeats {
        team.gateway.job_when(&id, "/state", "done").await;
    }
    assert_counts_one_day(
        &team
            .download("/v1/report.html?from=2026-03-05&to=2026-03-05")
            .await,
    );
    assert_eq!(
        figure(&team.download("/v1/report.html").await, "alerts"),
        "5"
    );
    assert_eq!(
        figure(
            &team.download("/v1/report.html?to=2020-01-01").await,
            "alerts"
        ),
        "0"
    );
}

#[test]
fn verify_writes_the_same_report_and_ends_with_what_needs_a_look() {
    let installation = Installation::embedded();
    let log = json!([five_alerts(), five_alerts()].concat()).to_string();
    let file = installation.path("report.html");
    let arguments = [
        "verify",
        "-",
        "--report",
        file.to_str().unwrap(),
        "--to",
        "2026-03-05",
    ];
    let printed = installation.output(&arguments, &log);
    assert_counts_one_day(&std::fs::read_to_string(file).unwrap());
    assert!(
        printed.contains(
            "60.0% are cleared or of low priority. 4 alerts need a look:\n  high      attack"
        ),
        "{printed}"
    );

    let file = installation.path("audit.log");
    std::fs::write(&file, &log).unwrap();
    let refused = installation.run(&["verify", "-", "--report", file.to_str().unwrap()], "");
    assert!(!refused.status.success() && std::fs::read_to_string(file).unwrap() == log);
}

#[tokio::test]
async fn every_rule_gets_a_draft_unless_an_attack_tripped_it_under_whatever_name() {
    let team = Team::new();
    let mut attack = alert("attack", "q", "<script>go()</script>");
    attack["rule"] = json!({"id": "941100", "class": "xss", "matched": "ARGS:q", "fired": [
        {"id": "941100", "matched": "ARGS:q"},
        {"id": "942430", "matched": "ARGS:q"},
    ]});
    team.judge(&[
        alert("a", "q", HARMLESS),
        alert("bb", "name", HARMLESS),
        attack,
    ])
    .await;
    let file = team.download("/v1/tuning.conf").await;
    let removals = file.split("ctl:ruleRemoveTargetById=").skip(1);
    let removals: Vec<_> = removals
        .map(|it| it.split([',', '"']).next().unwrap())
        .collect();
    assert_eq!(
        removals,
        ["942100;ARGS:name", "942100;ARGS:q", "942430;ARGS:name"]
    );
    assert_eq!(
        file.matches("REQUEST_FILENAME \"@rx ^/posts/(").count(),
        1,
        "{file}"
    );
}

#[tokio::test]
async fn free_text_is_taken_from_every_rule_until_any_rule_sees_an_attack_in_it() {
    let team = Team::new();
    let tripping = |id: &str, name: &str, value: &str, rules: std::ops::Range<u32>| {
        let matched = format!("ARGS:{name}");
        let fired = rules.map(|rule| json!({"id": rule, "matched": matched}));
        let mut alert = alert(id, name, value);
        alert["rule"]["fired"] = fired.collect();
        alert
    };
    let taken_from_every_rule = async || {
        let file = team.download("/v1/tuning.conf").await;
        let removals = file.split("ByTag=OWASP_CRS;").skip(1);
        Vec::from_iter(removals.map(|it| it.split([',', '"']).next().unwrap().to_owned()))
    };
    team.judge(&[
        tripping("a", "text", HARMLESS, 942100..942110),
        tripping("b", "title", HARMLESS, 942100..942109),
    ])
    .await;
    assert_eq!(taken_from_every_rule().await, ["ARGS:text"]);

    let doubtful = tripping("d", "text", DOUBTFUL, 942200..942201);
    team.judge(&[doubtful]).await;
    let file = team.download("/v1/tuning.conf").await;
    assert!(file.contains("1 undecided for rule * on"), "{file}");

    let attack = tripping("c", "text", ATTACK, 942300..942301);
    team.judge(&[attack]).await;
    assert!(taken_from_every_rule().await.is_empty());
}
