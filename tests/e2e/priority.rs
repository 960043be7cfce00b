//! Priority, cause and next step, from a request to the terminal, the API and the console.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::product::Installation;

const CLIMB: &str = "f=../../../../etc/passwd";
const INJECTION: &str = "id=1+OR+1=1";
const LINK: &str = "site=https://example.org/about";

fn alert(rule: Value, target: &str, status: u16) -> Value {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = [["Host", "shop.example.com"]];
    let request =
        json!({"method": "GET", "path": path, "query": query, "headers": headers, "body": ""});
    json!({"id": target, "status": status, "blocked": false, "rule": rule, "request": request})
}

fn flagged(class: &str, query: &str, status: u16) -> Value {
    let rule = json!({"class": class, "matched": "query"});
    alert(rule, &format!("/p?{query}"), status)
}

fn blocked(mut alert: Value) -> Value {
    alert["blocked"] = json!(true);
    alert
}

fn without_body(mut alert: Value) -> Value {
    alert["request"]["method"] = json!("POST");
    alert["request"]["body"] = Value::Null;
    alert
}

/// Alerts, each with its priority and its cause.
fn table() -> Vec<(Value, &'static str, Option<&'static str>)> {
    let numeric_host = || json!({"id": "920350", "class": "protocol", "matched": "headers"});
    let probe = |status| alert(json!({"class": "lfi"}), "/actuator/heapdump", status);
    let read = |rest: &str, status| flagged("lfi", &format!("{CLIMB}&{rest}"), status);
    let link = |rest: &str| flagged("remote_inclusion", &format!("{LINK}&{rest}"), 200);
    vec![
        (flagged("sqli", "name=O'Brien", 200), "none", None),
        (flagged("sqli", INJECTION, 404), "high", None),
        (blocked(flagged("sqli", INJECTION, 403)), "low", None),
        (read("", 200), "high", None),
        (read("", 404), "low", None),
        (read("g=..%5C..%5Cwindows%5Cwin.ini", 404), "low", None),
        (read("q=a:b(%22c%22).", 404), "high", None),
        (read(INJECTION, 404), "high", None),
        (read("u=http://127.0.0.1/", 404), "high", None),
        (probe(200), "medium", Some("parameter path")),
        (probe(410), "low", Some("parameter path")),
        (
            alert(numeric_host(), "/p?q=lamp", 200),
            "low",
            Some("rule 920350, class protocol, matched headers"),
        ),
        (
            alert(numeric_host(), "/p?q=*)(mail=*", 200),
            "medium",
            Some("parameter query.q"),
        ),
        (link(""), "low", Some("parameter query.site")),
        (
            link("page=http://example.org/a.txt"),
            "medium",
            Some("parameter query.page"),
        ),
        (
            without_body(flagged("sqli", "name=O'Brien", 200)),
            "low",
            Some("missing body"),
        ),
    ]
}

#[tokio::test]
async fn the_terminal_the_api_and_the_console_agree_on_what_needs_a_look_and_why() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let alerts: Vec<_> = table().into_iter().map(|(alert, ..)| alert).collect();
    let lines = installation.verify(&alerts);

    for ((alert, priority, cause), line) in table().into_iter().zip(lines) {
        let id = gateway.post(&connector, &alert).await.job_ids().remove(0);
        let job = gateway.job_when(&id, "/state", "done").await;
        for shown in [&line, &job] {
            assert_eq!(shown["priority"], priority, "{shown}");
            assert_eq!(shown["cause"].as_str(), cause, "{shown}");
            assert_eq!(shown["next_step"].is_string(), cause.is_some(), "{shown}");
        }
        let page = gateway.as_admin(Method::GET, &format!("/jobs/{id}"));
        let page = page.send().await.unwrap().text().await.unwrap();
        assert!(page.contains(&format!("priority: {priority}")), "{page}");
        assert!(cause.is_none_or(|cause| page.contains(cause)), "{page}");
    }
}

#[test]
fn verify_tallies_priorities_and_fails_at_or_above_the_one_given() {
    let installation = Installation::embedded();
    let cleared = flagged("sqli", "name=O'Brien", 200);
    let file = format!("{cleared}\n{}\n", without_body(cleared.clone()));
    for (least, passes) in [("none", false), ("low", false), ("medium", true)] {
        let output = installation.run(&["verify", "-", "--fail-on", least], &file);
        assert_eq!(output.status.success(), passes, "{output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        let words = Vec::from_iter(printed.split_whitespace()).join(" ");
        assert!(words.contains("low 1 50.0% none 1 50.0%"), "{printed}");
        assert!(words.contains("1 Log the whole body"), "{printed}");
    }
}

#[test]
fn the_trial_that_is_shown_is_of_the_parameter_that_withheld_the_verdict() {
    let request = json!({
        "method": "GET", "path": "/p", "query": "name=O%27Brien&then=frobnicate(a,+b)",
        "headers": [["Host", "shop.example.com"]], "body": "",
    });
    let rule = json!({"id": "942100", "class": "sqli", "matched": "ARGS:name"});
    let alert = json!({"id": "a", "rule": rule, "request": request});
    let installation = Installation::embedded();
    let found = installation.verify(std::slice::from_ref(&alert)).remove(0);
    assert_eq!(found["cause"], "parameter query.then");
    assert_eq!(found["comparison"]["parameter"], "query.then");

    let explained = installation.output(&["verify", "-", "--explain"], alert.to_string());
    assert!(
        explained.contains("Rule 942100 at ARGS:name"),
        "{explained}"
    );
    assert!(explained.contains("query.then in the") && !explained.contains("query.name in the"));
}
