//! The alerts in the bodies that Elastic sends.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::testing::{notice, only_alert, receive, refusal, sample};
use crate::vendors::elastic::VENDOR;

fn alerts(body: impl ToString) -> Vec<Value> {
    receive("elastic", body)
        .iter()
        .map(|received| json!([received.alert, received.origin]))
        .collect()
}

fn document(number: &str) -> Value {
    serde_json::from_str(&sample("elastic", number)).unwrap()
}

fn one_alert() -> Value {
    document("01")["alerts"][0].take()
}

#[test]
fn a_per_alert_action_gives_the_undecoded_request_and_where_the_alert_is() {
    let id = "f55ff16f66f43360266b95db6f8fec01d76031054306ae4a4b380598f6cfd114";
    let alert = json!({
        "id": id, "time": "2026-03-02T10:04:02.000Z", "source_ip": "203.0.113.24", "status": 200,
        "rule": {"name": "WAF: web attack"},
        "request": {
            "method": "GET", "path": "/products", "query": "id=1%27%20OR%20%271%27%3D%271", "body": null,
            "headers": [["Host", "shop.example.com:443"], ["User-Agent", "curl/8.5.0"]],
            "fidelity": {"headers": "partial"},
        },
    });
    let origin = json!({"id": id, "index": ".internal.alerts-security.alerts-default-000001", "space": "default"});
    assert_eq!(alerts(sample("elastic", "01")), [json!([alert, origin])]);
    assert_eq!(alerts(one_alert()), alerts(sample("elastic", "01")));
}

#[test]
fn a_summary_gives_each_alert_under_its_own_id() {
    let all = receive("elastic", sample("elastic", "02"));
    let ids: Vec<_> = all
        .iter()
        .map(|one| (&one.alert.id[..6], one.origin["space"].as_str()))
        .collect();
    assert_eq!(
        ids,
        [("2c3a42", "soc"), ("f46dd2", "soc"), ("4539e4", "soc")]
    );
    let [download, login, account] =
        [0, 1, 2].map(|position| all[position].alert.request.as_ref().unwrap());
    assert_eq!(
        download.query.as_deref(),
        Some("file=..%2F..%2Fetc%2Fpasswd&note=a%26b")
    );
    assert_eq!(
        login.body.as_deref(),
        Some(r#"{"user":"admin' OR '1'='1","pass":"x"}"#)
    );
    assert_eq!(
        account.header_values("x-account").next(),
        Some("1' OR '1'='1")
    );
    assert_eq!(
        (all[2].alert.blocked, all[2].alert.rule.class.as_deref()),
        (Some(true), Some("sqli"))
    );
}

#[test]
fn broken_templates_give_the_same_alerts_as_the_right_one() {
    let [first, second] = [0, 1].map(|position| document("02")["alerts"][position].take());
    for body in [
        sample("elastic", "03"),
        sample("elastic", "04"),
        format!("{first}{second}"),
        format!("{first},{second}"),
        json!({"alerts": format!("{first}{second}")}).to_string(),
        json!({"alerts": [format!("{first},{second}")]}).to_string(),
        json!({"context": {"alerts": json!([first, second]).to_string()}}).to_string(),
    ] {
        assert_eq!(alerts(body), alerts(sample("elastic", "02"))[..2]);
    }
}

#[test]
fn watcher_hits_read_like_rule_actions() {
    let (hits, action) = (
        alerts(sample("elastic", "05")),
        alerts(sample("elastic", "01")),
    );
    assert_eq!(hits.len(), 1);
    for same in [
        "/0/id",
        "/0/request/method",
        "/0/request/path",
        "/0/request/query",
        "/1",
    ] {
        assert_eq!(
            hits[0].pointer(same).unwrap(),
            action[0].pointer(same).unwrap()
        );
    }
    assert_eq!(alerts(json!({"ctx": {"payload": document("05")}})), hits);
    assert!(alerts(json!({"hits": {"total": 0, "hits": []}})).is_empty());
}

#[test]
fn only_elastic_s_own_shapes_are_recognised() {
    assert!(
        ["01", "02", "03", "05"]
            .iter()
            .all(|number| (VENDOR.recognises)(&document(number)))
    );
    let planted = json!({"url": {"original": "/?id=1'--"}, "alerts": [one_alert()]});
    assert!(
        [json!({"alerts": [{"id": "a1"}]}), planted]
            .iter()
            .all(|other| !(VENDOR.recognises)(other))
    );
}

#[test]
fn a_body_without_whole_alerts_is_told_the_template_and_not_quoted() {
    let cut = format!("{},{{\"url\": \"hunter2", one_alert());
    for body in [
        json!({"alerts": cut}),
        json!({"alerts": ""}),
        json!({"a": "hunter2"}),
        json!({"alerts": [[[[[1]]]]]}),
    ] {
        let message = refusal("elastic", body);
        assert!(
            message.contains("context.alerts.asJSON") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn an_alert_with_no_request_is_kept() {
    let alert = only_alert(
        "elastic",
        json!({"alerts": [{"_id": "a", "host": {"name": "web-1"}}]}),
    );
    assert_eq!(
        (&alert["id"], &alert["request"]),
        (&json!("a"), &Value::Null)
    );
}

#[test]
fn an_alert_that_stands_for_several_events_is_not_whole() {
    for (field, value) in [
        ("kibana.alert.suppression.docs_count", json!(1)),
        ("kibana.alert.threshold_result", json!({"count": 9})),
        (
            "kibana.alert.ancestors",
            json!([{"type": "event"}, {"type": "event"}]),
        ),
    ] {
        let mut alert = one_alert();
        alert[field] = value;
        assert_eq!(
            only_alert("elastic", alert)["request"]["fidelity"]["query"],
            "cut",
            "{field}"
        );
    }
}

#[test]
fn our_own_document_is_no_alert_unless_a_request_comes_with_it() {
    let ours = crate::vendors::elastic::index::document(&notice());
    assert!(
        alerts(json!({"hits": {"hits": [{"_id": "j", "_index": "verdicts", "_source": ours}]}}))
            .is_empty()
    );

    let mut raised = ours.clone();
    raised["_id"] = json!("a");
    raised["kibana"] = one_alert()["kibana"].take();
    assert_eq!(alerts(json!({"alerts": [raised, one_alert()]})).len(), 1);

    raised["url"] = json!({"original": "/?product=sentinelsandbox&id=1'--"});
    assert_eq!(alerts(json!({"alerts": [raised]})).len(), 1);
}

#[test]
fn a_thousand_large_alerts_read_well_inside_kibana_s_timeout() {
    let mut alert = one_alert();
    alert["kibana"]["alert"]["rule"]["parameters"] = (0..100)
        .map(|n| (format!("key_{n}"), "x".repeat(40)))
        .collect();
    let joined = vec![alert.to_string(); 1000].join(",");
    for body in [
        format!(r#"{{"alerts":[{joined}]}}"#),
        json!({"alerts": joined}).to_string(),
    ] {
        let start = Instant::now();
        assert_eq!(receive("elastic", body).len(), 1000);
        assert!(start.elapsed() < Duration::from_secs(30));
    }
}
