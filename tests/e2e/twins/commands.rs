//! Drafting and checking a twin, and what becomes of alerts when it is broken.

use std::fs;

use super::{alert, as_lines, image, installation, php_twin};
use crate::support::REPRODUCED;
use crate::support::product::json_lines;

#[test]
fn a_draft_from_a_compose_file_starts_as_it_is() {
    let Some(installation) = installation() else {
        return;
    };
    let (app, _) = (image("python"), image("postgres"));
    crate::support::needs::docker(&[
        "tag",
        "sentinelsandbox-test-twin:postgres",
        "sentinelsandbox-test/postgres",
    ])
    .unwrap();
    let compose = "services:
  db: {image: sentinelsandbox-test/postgres}
  web:
    image: sentinelsandbox-test-twin:python
    ports: ['80:8000']
    environment: {DATABASE_URL: 'postgres://shop@db/shop', DB_NAME: db}
";
    let draft = installation.output(
        &["twin", "skeleton", "--name", "shop", "--compose", "-"],
        compose,
    );
    for part in [
        &app,
        "postgres://shop@127.0.0.1/shop",
        "\"DB_NAME\" = \"db\"",
    ] {
        assert!(draft.contains(part), "{draft}");
    }
    assert!(
        installation
            .output(&["twin", "check", "-"], draft)
            .starts_with("shop starts")
    );

    let draft = installation.output(&["twin", "skeleton", "--name", "shop", "--image", &app], "");
    assert!(
        draft.contains("port = 8000\nuser = \"www-data\""),
        "{draft}"
    );
}

#[test]
fn a_twin_that_cannot_start_says_why() {
    let Some(installation) = installation() else {
        return;
    };
    let installation = installation.with("SENTINEL_TWINS__START_SECONDS", "2");
    let without_database = php_twin().split("[database]").next().unwrap().to_owned();
    let with = |line: &str| format!("{without_database}{line}\n");
    for (twin, words) in [
        (
            php_twin().replace(&image("php"), &format!("sha256:{}", "0".repeat(64))),
            "the engine has no image",
        ),
        (with("user = 'root'"), "`user` is root"),
        (
            with("command = ['php', 'absent.php']"),
            "Could not open input file",
        ),
        (with(""), "/ answered 500"),
        (
            with("ready = '/login'\n[[steps]]\npath = '/login'\nexpect = 302"),
            "step 1, to /login, failed: it answered 200",
        ),
    ] {
        let refused = installation.run(&["twin", "check", "-"], twin);
        let said = String::from_utf8_lossy(&refused.stderr);
        assert!(!refused.status.success() && said.contains(words), "{said}");
    }
}

#[test]
fn a_broken_twin_costs_no_alert_its_verdict() {
    let installation = crate::support::product::Installation::embedded();
    let twin = format!(
        "{}[app]\nimage = 'sha256:{}'\nport = 80\n",
        super::HEAD,
        "0".repeat(64)
    );
    fs::write(installation.path("twin.toml"), twin).unwrap();
    let mut elsewhere = alert("GET", "/p", "2 OR 1=1");
    elsewhere["request"]["headers"][0][1] = "other.example.com".into();
    let alerts = as_lines(&[alert("GET", "/p", "1 OR 1=1"), elsewhere]);

    let output = installation.run(&["verify", "-", "--json", "--twin", "twin.toml"], alerts);
    let verdicts = json_lines(&String::from_utf8_lossy(&output.stdout));
    assert_eq!(
        [&verdicts[0]["verdict"], &verdicts[1]["verdict"]],
        [REPRODUCED; 2]
    );
    assert!(verdicts[0]["twin"]["result"] == "error" && verdicts[1]["twin"].is_null());
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success()
            && said.contains("needs the docker backend")
            && said.contains("1 of 2 alerts"),
        "{said}"
    );
}

#[test]
fn a_ci_job_fails_only_for_an_attack_that_works_on_its_build() {
    let Some(installation) = installation() else {
        return;
    };
    fs::write(installation.path("twin.toml"), php_twin()).unwrap();
    let arguments = [
        "verify",
        "-",
        "--twin",
        "twin.toml",
        "--fail-on",
        "critical",
    ];
    for (route, passes) in [("/flawed/sql", false), ("/mended/sql", true)] {
        let output = installation.run(&arguments, as_lines(&[alert("GET", route, "x' OR '1'='1")]));
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), passes, "{output:?}");
        assert_eq!(
            said.contains("priority critical or higher: 1 of 1"),
            !passes,
            "{said}"
        );
    }
}
