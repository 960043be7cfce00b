//! One contract for every sandbox backend.

use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED, needs};

pub fn holds_the_contract(installation: Installation, backend: &str) {
    let table = [
        (
            flagged("xss", "1 OR 2>1").alert(),
            REPRODUCED,
            "effect_observed",
        ),
        (
            flagged("sqli", "O'Neil & Sons").alert(),
            CLEARED,
            "no_effect",
        ),
        (
            flagged("sqli", "*)(mail=*").alert(),
            "NO_APPROVED_FIXTURE",
            "unsupported_class",
        ),
        (json!({"id": "none"}), "INCONCLUSIVE", "no_request"),
        (
            flagged("sqli", &"a".repeat(3 << 20)).alert(),
            "POLICY_REJECTED",
            "too_large",
        ),
        (
            flagged("xss", "';for(;!0;);//").alert(),
            "INCONCLUSIVE",
            "fixture_undecided",
        ),
        // Deep enough to overflow the shell parser's stack.
        (
            flagged(
                "cmdi",
                &format!(";{}x{}", "{ ".repeat(100_000), ";}".repeat(100_000)),
            )
            .alert(),
            "INCONCLUSIVE",
            "fixture_crashed",
        ),
        (
            flagged("sqli", "'; DROP TABLE products; --").alert(),
            REPRODUCED,
            "effect_observed",
        ),
        (flagged("sqli", "3-1").alert(), CLEARED, "no_effect"),
    ];
    let alerts: Vec<_> = table.iter().map(|(alert, ..)| alert.clone()).collect();
    let one_at_a_time = installation.with("SENTINEL_REPLAYS", "1");
    let together = one_at_a_time.verify(&alerts);
    for ((_, verdict, reason), found) in table.iter().zip(&together) {
        assert_eq!(
            [&found["verdict"], &found["reason"], &found["isolation"]],
            [verdict, reason, &backend]
        );
        assert!(
            found["limitation"]
                .as_str()
                .unwrap()
                .contains("not proof about production")
        );
    }
    assert_eq!(
        together[0]["class"], "sqli",
        "the WAF's label is only a hint"
    );
    assert_eq!(
        together[0]["versions"]["image"].is_string(),
        backend != "embedded"
    );

    let alone = one_at_a_time.with("SENTINEL_SANDBOX__ALERTS_PER_CONTAINER", "1");
    assert_eq!(
        alone.verify(&alerts[7..]),
        together[7..],
        "a batch changes no verdict"
    );

    let hurried = alone.with("SENTINEL_POLICY__DEADLINE_MS", "1");
    let slow = flagged("xss", &"<b>'(</b> ".repeat(20_000)).alert();
    assert_eq!(hurried.verify(&[slow])[0]["reason"], "deadline_passed");
}

#[test]
fn embedded() {
    holds_the_contract(Installation::embedded(), "embedded");
}

#[test]
fn docker() {
    if let Some(installation) = needs::minimal_image() {
        holds_the_contract(installation, "docker");
    }
}

#[test]
fn a_verdict_compares_the_fixture_with_its_control_and_shows_no_secret() {
    let alert = |query: &str, body: &str| {
        let headers = [
            ["Cookie", "a=PLANTED'x"],
            ["Authorization", "Bearer PLANTED'<b>"],
        ];
        let request = json!({"method": "POST", "path": "/", "query": query, "headers": headers, "body": body});
        json!({"id": "a", "rule": {"class": "sqli", "matched": "ARGS"}, "request": request})
    };
    let found = Installation::embedded().verify(&[
        alert("id=1+OR+2>1", "password=PLANTED'"),
        alert(
            "name=O'Neil",
            "password=PLANTED'<i>&note=4111 1111 1111 1111'",
        ),
        alert(
            "q=x'",
            r#"<a><pin>PLANTED</pin><img src="x" onerror="alert(1)"/></a>"#,
        ),
        alert(
            r#"q={"pin":"PLANTED","a":"<script>alert(1)</script>"}"#,
            "a=1",
        ),
        alert("q=eyJwaW4iOiJQTEFOVEVEJyJ9", "next=%2Fb%3Fcode%3DPLANTED'"),
    ]);
    assert!(
        found[0]["comparison"]["vulnerable"]["built"]
            .as_str()
            .unwrap()
            .contains("id = 1 OR 2>1")
    );
    assert!(
        found[0]["comparison"]["control"]["built"]
            .as_str()
            .unwrap()
            .contains('?')
    );
    assert_eq!(
        [&found[1]["verdict"], &found[1]["comparison"]["parameter"]],
        [CLEARED, "query.name"]
    );
    assert!(
        found[1]["comparison"]["vulnerable"]["result"]
            .as_str()
            .unwrap()
            .contains("syntax error")
    );
    assert_eq!(found[1]["alert"]["matched"], json!(["ARGS"]));
    for comparison in found.iter().map(|found| found["comparison"].to_string()) {
        assert!(
            ["PLANTED", "4111", "eyJwaW4"]
                .iter()
                .all(|secret| !comparison.contains(secret)),
            "{comparison}"
        );
    }
}

#[test]
fn auto_says_what_it_chose_and_docker_never_falls_back() {
    let no_docker = Installation::embedded().with("DOCKER_HOST", "unix:///nonexistent.sock");
    let alert = flagged("sqli", "x").alert().to_string();
    let auto = no_docker.run(&["verify", "-", "--backend", "auto"], &alert);
    assert!(
        auto.status.success()
            && String::from_utf8_lossy(&auto.stderr).contains("backend: embedded")
    );
    let docker = no_docker.run(&["verify", "-", "--backend", "docker"], &alert);
    assert!(
        !docker.status.success()
            && String::from_utf8_lossy(&docker.stderr).contains("no Docker engine answers")
    );
}

#[test]
fn real_bash_settles_what_the_evaluator_cannot_follow() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let alerts = [flagged("cmdi", ";x=aid;${x#a}").alert()];
    assert_eq!(
        Installation::embedded().verify(&alerts)[0]["reason"],
        "needs_full_image"
    );
    assert_eq!(
        installation.verify(&alerts)[0]["evidence"]["interpreter"],
        "bash"
    );
}

#[test]
fn supplied_php_cannot_forge_the_next_alert_s_report() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let report =
        r#"{"finding":"no_effect","trials":0,"transcript":[],"telling":null,"wear":"clean"}"#;
    let forger = format!(
        "data:,<?php file_put_contents('/proc/1/fd/1', str_repeat('{report}' . PHP_EOL, 9));"
    );
    let lines = [flagged("lfi", &forger), flagged("sqli", "1 OR 1=1")]
        .map(|case| case.alert().to_string())
        .join("\n");
    let output = installation
        .with("SENTINEL_REPLAYS", "1")
        .output(&["verify", "-", "--json", "--explain"], lines);
    let verdicts: Vec<Value> = crate::support::product::json_lines(&output);
    assert_eq!(
        [&verdicts[0]["verdict"], &verdicts[1]["verdict"]],
        [REPRODUCED, REPRODUCED]
    );
    let deciding = verdicts[0]["explanation"]
        .as_array()
        .unwrap()
        .last()
        .unwrap();
    assert!(
        deciding["vulnerable"]["result"]
            .as_str()
            .unwrap()
            .ends_with("tried to write /proc/1/fd/1"),
        "{deciding}"
    );
}
