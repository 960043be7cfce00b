//! Holds the XSS fixture to real Chromium: the pages that it builds run script there exactly when
//! it says so. Chromium treats every page alike, and the two answers are compared afterwards.

mod chromium;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::product::{Installation, json_lines};
use crate::support::{cases, needs};
use chromium::Chromium;

#[test]
fn chromium_agrees_with_the_fixture() {
    if !needs::program("chromium", "--version") {
        return;
    }
    let installation = Installation::embedded();
    let claims = claims_of_the_fixture(&installation);
    let acting = claims.values().filter(|runs| **runs).count();
    assert!(acting > 40 && claims.len() - acting > 80);

    let mut chromium = Chromium::start(&installation.path("profile"));
    let mut disputed = Vec::new();
    for (page, runs) in &claims {
        if chromium.runs_script_in(page) != *runs {
            disputed.push((page, runs));
        }
    }
    assert!(disputed.is_empty(), "of {}: {disputed:#?}", claims.len());
}

/// The pages that the fixture builds for its cases, each with whether it says that script runs.
fn claims_of_the_fixture(installation: &Installation) -> BTreeMap<String, bool> {
    let mut alerts = Vec::new();
    for case in cases::all().iter().filter(|case| case.group == "xss") {
        let query = format!("q={}", cases::percent_encoded(&case.value));
        let alert = json!({"id": "a", "rule": {"class": "xss"}, "request": {"query": query}});
        alerts.push(alert.to_string());
    }
    let output = installation.output(&["verify", "-", "--json", "--explain"], alerts.join("\n"));

    let mut claims = BTreeMap::new();
    for found in json_lines(&output) {
        let trials = found["explanation"].as_array().into_iter().flatten();
        for trial in trials.filter(|trial| trial["class"] == "xss") {
            let (page, control) = (&trial["vulnerable"], &trial["control"]);
            claims.extend(claim_about(page));
            // A control decides something only beside an effect.
            if let Some((_, true)) = claim_about(page) {
                claims.extend(claim_about(control));
            }
        }
    }
    claims
}

/// The page of one run, and whether the fixture says that script runs in it. A doubt is no claim.
fn claim_about(run: &Value) -> Option<(String, bool)> {
    let result = run["result"].as_str().unwrap();
    let runs = result.starts_with("the script ") || result.starts_with("requested ");
    let is_certain = runs || result == "no script from the input ran";
    is_certain.then(|| (run["built"].as_str().unwrap().to_owned(), runs))
}
