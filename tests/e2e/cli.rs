//! The commands that need no server.

use std::process::Command;

use serde_json::json;

use crate::support::cases::flagged;
use crate::support::product::{EXECUTABLE, Installation, json_lines};
use crate::support::{CLEARED, REPRODUCED};

#[test]
fn the_demo_runs_from_a_lone_copy_with_no_docker_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // Copied by another process, so that no other test's child inherits it open for writing.
    assert!(
        Command::new("cp")
            .arg(EXECUTABLE)
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let mut demo = Command::new(folder.path().join("sentinelsandbox"));
    demo.args(["demo", "--once"])
        .current_dir(&folder)
        .env_clear()
        .env("DOCKER_HOST", "unix:///nonexistent.sock");
    let output = demo.env("TMPDIR", folder.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(
        [REPRODUCED, CLEARED, "NO_APPROVED_FIXTURE", "INCONCLUSIVE"]
            .iter()
            .all(|verdict| printed.contains(verdict))
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_bad_record_is_reported_with_its_line_and_the_rest_are_judged() {
    let alert = |value| flagged("sqli", value).alert();
    let file = format!(
        "{}\n{{\"id\": \"cut\", \"req\n\n{}\n",
        alert("1 OR 1=1"),
        alert("O'Brien")
    );
    let output = Installation::embedded().run(&["verify", "-", "--json"], file);
    let verdicts = json_lines(&String::from_utf8_lossy(&output.stdout));
    assert_eq!(
        verdicts
            .iter()
            .map(|found| &found["verdict"])
            .collect::<Vec<_>>(),
        [REPRODUCED, CLEARED]
    );
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("line 2"));
}

#[test]
fn normalize_prints_what_verify_reads() {
    let installation = Installation::embedded();
    let sample = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/samples/splunk/01-cim-sqli.json"
    );
    let alerts = json_lines(&installation.output(&["normalize", sample], ""));
    assert_eq!(
        alerts[0]["request"]["query"],
        "id=1%27%20OR%20%271%27%3D%271"
    );
    assert_eq!(
        installation.verify(&alerts),
        json_lines(&installation.output(&["verify", sample, "--json"], ""))
    );
}

#[test]
fn explain_shows_the_statement_beside_its_control_and_no_terminal_escape() {
    let alert = flagged("sqli", "\u{1b}[2J' OR 1=1--").alert().to_string();
    let printed = Installation::embedded().output(&["verify", "-", "--explain"], alert);
    assert!(
        printed.contains(r"name = '\u{1b}[2J' OR 1=1--")
            && printed.contains("name = ?")
            && printed.contains("Total"),
        "{printed}"
    );
    assert!(!printed.contains('\u{1b}'));
}

#[test]
fn fixtures_list_says_what_this_backend_lacks() {
    let classes = json_lines(&Installation::embedded().output(&["fixtures", "list", "--json"], ""));
    assert_eq!(
        (classes.len(), &classes[0]["at_hand"]),
        (
            sentinelsandbox_engine::contracts().len(),
            &json!(["sqlite"])
        )
    );
}

#[test]
fn a_preview_shows_what_a_mapping_yields_and_what_is_missing() {
    let installation = Installation::embedded();
    installation.add_connector("waf", "generic", &[]);
    installation.set(
        "waf",
        &json!({"field_map": {"url": "hit.target", "method": "hit.verb"}}),
    );
    let body = json!({"hit": {"target": "/p?q=lamp", "verb": "GET"}}).to_string();
    let preview: serde_json::Value =
        serde_json::from_str(&installation.output(&["connector", "preview", "waf", "-"], body))
            .unwrap();
    assert_eq!(preview[0]["alert"]["inputs"], json!([["query.q", "lamp"]]));
    assert_eq!(preview[0]["needed_to_clear"], json!(["headers", "body"]));
}

#[test]
fn mistakes_are_told_what_to_do() {
    let installation = Installation::embedded();
    installation.add_connector("waf", "generic", &[]);
    std::fs::write(
        installation.path("typo.toml"),
        "[sandbox]\nbakend = 'docker'",
    )
    .unwrap();
    let table: [(&[&str], &str, &str); 6] = [
        (&["verify", "missing.log"], "", "cannot read missing.log"),
        (
            &["connector", "add", "waf", "--kind", "splunk"],
            "",
            "already",
        ),
        (
            &["connector", "add", "a/b", "--kind", "splunk"],
            "",
            "letters, digits",
        ),
        (
            &["connector", "set", "waf", "--file", "-"],
            r#"{"destination": {"kind": "fax"}}"#,
            "splunk_hec",
        ),
        (
            &["connector", "set", "waf", "--file", "-"],
            r#"{"rate": 1}"#,
            "rate_limit",
        ),
        (&["doctor", "--config", "typo.toml"], "", "bakend"),
    ];
    for (arguments, input, advice) in table {
        let output = installation.run(arguments, input);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(advice),
            "{output:?}"
        );
    }
}

#[test]
fn a_field_map_and_a_format_read_a_shape_of_the_user_s_own() {
    let installation = Installation::embedded();
    std::fs::write(
        installation.path("map.json"),
        r#"{"field_map": {"url": "other", "id": "ref"}}"#,
    )
    .unwrap();
    let verify = [
        "verify",
        "-",
        "--json",
        "--field-map",
        "map.json",
        "--field",
        "url=asked",
    ];
    let record = r#"{"ref": "r1", "asked": "/p?id=1+OR+1=1"}"#;
    let table = "ref,asked\nr1,/p?id=1+OR+1=1\n";
    let by_syslog = format!("Jun  3 09:07:02 web app: {record}");
    for (format, file) in [
        ("auto", record),
        ("json", record),
        ("auto", table),
        ("csv", table),
        ("text", &by_syslog),
    ] {
        let printed = installation.output(&[&verify[..], &["--format", format]].concat(), file);
        let verdict: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(
            [&verdict["alert"]["id"], &verdict["verdict"]],
            ["r1", REPRODUCED]
        );
    }

    for (flags, file, words) in [
        (&["--format", "json"], table, "line 1: not JSON"),
        (
            &["--format", "csv"],
            table,
            "line 2: neither in the alert schema",
        ),
        (&["--format", "auto"], record, "with --field"),
        (&["--field", "uri=asked"], record, "`uri` is not a part"),
    ] {
        let refused = installation.run(&[&["normalize", "-"][..], flags].concat(), file);
        let said = String::from_utf8_lossy(&refused.stderr);
        assert!(!refused.status.success() && said.contains(words), "{said}");
    }
}
