//! The cases, sent through real nginx, ModSecurity and the Core Rule Set, and judged from the audit log that results.
//! With `--nocapture` it prints the table in docs/accuracy.md.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::accuracy::Scored;
use crate::support::cases::{self, Case};
use crate::support::http::send;
use crate::support::nginx::Nginx;
use crate::support::product::{Installation, json_lines};
use crate::support::{CLEARED, REPRODUCED, needs};

/// The audit log of a WAF that has been sent these cases, with these rules ahead of the Core Rule Set.
async fn audit_log(cases: &[Case], own_rules: &str) -> Vec<u8> {
    let waf = Nginx::waf(own_rules).await;
    for (number, case) in cases.iter().enumerate() {
        waf.exchange(&on_the_wire(case, number));
    }
    std::fs::read(waf.audit_log()).unwrap()
}

fn on_the_wire(case: &Case, number: usize) -> String {
    let request = &case.alert()["request"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let headers: String = request["headers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pair| format!("{}: {}\r\n", text(&pair[0]), text(&pair[1])))
        .collect();
    let (query, body) = (text(&request["query"]), text(&request["body"]));
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("Content-Length: {}\r\n", body.len())
    };
    let target = format!(
        "{}{}{query}",
        text(&request["path"]),
        if query.is_empty() { "" } else { "?" }
    );
    format!(
        "{} {target} HTTP/1.1\r\n{headers}{length}X-Case: {number}\r\nConnection: close\r\n\r\n{body}",
        text(&request["method"])
    )
}

#[tokio::test]
async fn the_audit_log_of_a_real_waf_is_judged() {
    let Some(installation) = Nginx::is_installed().then(needs::full_image).flatten() else {
        return;
    };
    let all = cases::all();
    let log = audit_log(&all, "").await;

    // A SIEM would get only the requests whose anomaly score reached the threshold.
    let is_flagged =
        |record: &&[u8]| String::from_utf8_lossy(record).contains(r#""ruleId":"949110""#);
    let flagged: Vec<u8> = log
        .split_inclusive(|byte| *byte == b'\n')
        .filter(is_flagged)
        .flatten()
        .copied()
        .collect();
    let verdicts = json_lines(&installation.output(&["verify", "-", "--json"], flagged));
    let number_of = |found: &Value| {
        let header = found["alert"]["inputs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|input| input[0] == "header.x-case");
        header.unwrap()[1].as_str().unwrap().parse().unwrap()
    };
    let mut by_number: HashMap<usize, Value> = verdicts
        .into_iter()
        .map(|found| (number_of(&found), found))
        .collect();
    let mut scored = Scored(
        all.into_iter()
            .enumerate()
            .map(|(number, case)| {
                (
                    case,
                    by_number
                        .remove(&number)
                        .unwrap_or(json!({"verdict": "passed"})),
                )
            })
            .collect(),
    );

    println!(
        "\n| Cases | Exploits that CRS flags | Of those, reproduced | Benign that CRS flags | Of those, cleared |"
    );
    for group in scored.groups() {
        let row = [("exploit", REPRODUCED), ("benign", CLEARED)].map(|(truth, verdict)| {
            let (passed, all) = scored.count(group, truth, "passed");
            format!(
                "{}/{all} | {}",
                all - passed,
                scored.count(group, truth, verdict).0
            )
        });
        println!("| {group} | {} |", row.join(" | "));
    }
    scored.0.retain(|(_, found)| found["verdict"] != "passed");
    assert!(scored.0.len() > 200);
    scored.assert_none_wrong_and_benign_cleared(0.84);
    scored.assert_attacks_reproduced(1.0);
}

#[tokio::test]
async fn a_drafted_exclusion_quiets_one_rule_for_one_parameter_of_a_real_waf() {
    if !Nginx::is_installed() {
        return;
    }
    let prose = cases::flagged("sqli", "our credit union select plan");
    let cases = [
        prose.clone(),
        Case {
            name: "other".to_owned(),
            ..prose
        },
    ];
    let before = String::from_utf8(audit_log(&cases, "").await).unwrap();
    let installation = Installation::embedded();
    let gateway = installation.serve();
    let submitted = send(
        gateway
            .as_admin(Method::POST, "/v1/submissions")
            .body(before.lines().next().unwrap().to_owned()),
    )
    .await;
    gateway
        .job_when(
            submitted.body["jobs"][0].as_str().unwrap(),
            "/verdict",
            CLEARED,
        )
        .await;

    let suggestion =
        send(gateway.as_admin(Method::GET, "/v1/tuning")).await.body["suggestions"][0].take();
    let exclusion = suggestion["exclusion"]
        .as_str()
        .unwrap_or_else(|| panic!("{suggestion}"));
    let after = String::from_utf8(audit_log(&cases, exclusion).await).unwrap();
    let fired = |log: &str| {
        Vec::from_iter(
            log.lines()
                .map(|record| record.contains(&format!("\"ruleId\":{}", suggestion["rule"]))),
        )
    };
    assert_eq!(
        (fired(&before), fired(&after)),
        (vec![true, true], vec![false, true])
    );
}
