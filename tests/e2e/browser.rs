//! Holds the XSS fixture to real Chromium: the pages that it builds run script there exactly when it says so.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::cases::{self, Case};
use crate::support::needs;
use crate::support::product::{Installation, json_lines, terminate};

const HARNESS: &str = include_str!("browser.html");

#[test]
fn chromium_agrees_with_the_fixture() {
    if !needs::program("chromium", "--version") {
        return;
    }
    let installation = Installation::embedded();
    let alone = |case: &Case| json!({"id": "a", "rule": {"class": "xss"}, "request": {"query": format!("q={}", cases::percent_encoded(&case.value))}});
    let alerts: Vec<_> = cases::all()
        .iter()
        .filter(|case| case.group == "xss")
        .map(|case| alone(case).to_string())
        .collect();
    let mut pages: Vec<(Value, bool)> = Vec::new();
    for found in
        json_lines(&installation.output(&["verify", "-", "--json", "--explain"], alerts.join("\n")))
    {
        let trials: Vec<_> = found["explanation"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|trial| trial["class"] == "xss")
            .collect();
        match (found["evidence"]["interpreter"].as_str(), trials.last()) {
            (Some("html"), Some(deciding)) => {
                pages.extend([
                    (deciding["vulnerable"]["built"].clone(), true),
                    (deciding["control"]["built"].clone(), false),
                ]);
            }
            _ if found["reason"] == "request_incomplete" => pages.extend(
                trials
                    .iter()
                    .map(|trial| (trial["vulnerable"]["built"].clone(), false)),
            ),
            _ => {}
        }
    }
    assert!(
        pages.iter().filter(|(_, runs)| *runs).count() > 40
            && pages.iter().filter(|(_, runs)| !*runs).count() > 80
    );

    let listed = json!(pages).to_string().replace('<', "\\u003c");
    std::fs::write(
        installation.path("harness.html"),
        HARNESS.replace("/* pages */", &format!("...{listed}")),
    )
    .unwrap();
    let mut chromium = Command::new("timeout")
        .args([
            "200",
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--enable-logging=stderr",
        ])
        // No name or address resolves, so nothing in a page is ever dialled.
        .args([
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--no-proxy-server",
            "--disable-background-networking",
        ])
        .arg(format!(
            "--user-data-dir={}",
            installation.path("profile").display()
        ))
        .arg(installation.path("harness.html"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(chromium.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let results =
        log.find_map(|line| Some(line.split_once("results=")?.1.split('"').next()?.to_owned()));
    terminate(&mut chromium);
    let results = results.expect("Chromium ended without results");
    assert_eq!(results.len(), pages.len(), "{results}");
    let disputed: Vec<_> = pages
        .iter()
        .zip(results.chars())
        .filter(|((_, runs), ran)| *runs != (*ran == '1'))
        .map(|(page, _)| page)
        .collect();
    assert!(disputed.is_empty(), "{disputed:#?}");
}
