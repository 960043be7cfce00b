use sentinelsandbox_protocol::replay::{Doubt, PlanPosition};
use serde_json::{Value, json};

use super::*;

const FIRST: PlanPosition = PlanPosition { turn: 0, input: 0 };
/// It is no data, and shows no sign of any class.
const ODD: &str = "q=a:b(\"c\").";

fn alert(rule: Value, query: &str) -> Value {
    let headers = [["Host", "192.0.2.7"], ["User-Agent", "Reader"]];
    let request =
        json!({"method": "GET", "path": "/p", "query": query, "headers": headers, "body": ""});
    json!({"id": "a", "status": 200, "rule": rule, "request": request})
}

fn with(mut alert: Value, changes: &[(&str, Value)]) -> Value {
    for (key, value) in changes {
        match *key {
            "status" => alert[key] = value.clone(),
            _ => alert["request"][key] = value.clone(),
        }
    }
    alert
}

fn without_body(alert: Value) -> Value {
    with(alert, &[("method", json!("POST")), ("body", Value::Null)])
}

fn concern_after(policy: &Policy, alert: Value, report: &Report) -> Option<Concern> {
    let alert = Alert::from_json(alert).unwrap();
    let findings = Findings {
        policy,
        alert: &alert,
        approved: &policy.approve(&alert, false).unwrap(),
        report,
        reads_a_file: false,
    };
    findings.only_concern()
}

fn concern(alert: Value) -> Option<Concern> {
    concern_after(&Policy::default(), alert, &ReplayFinding::NoEffect.into())
}

fn withheld(doubts_only_links: bool) -> Report {
    let mut report = Report::from(ReplayFinding::Withheld {
        position: FIRST,
        doubt: Doubt::Undecided,
    });
    report.doubts_only_links = doubts_only_links;
    report
}

#[test]
fn a_rule_of_site_policy_is_the_only_concern_beside_plain_data() {
    for rule in [
        json!({"id": "911100", "matched": "REQUEST_METHOD"}),
        json!({"id": "920420", "class": "protocol"}),
        json!({"id": "OWASP-3.2-920350", "class": "protocol", "matched": "headers"}),
        json!({"id": "913100", "class": "scanner", "matched": "REQUEST_HEADERS:User-Agent"}),
    ] {
        let beside = |query| concern(alert(rule.clone(), query));
        assert_eq!(beside("q=lamp"), Some(Concern::SitePolicy), "{rule}");
        assert_eq!(beside(ODD), None, "{rule}");
        assert_eq!(beside("q=*)(mail=*"), None, "{rule}");
    }
}

#[test]
fn a_rule_about_characters_is_site_policy_unless_one_is_a_control() {
    let rule = json!({"id": "920271", "class": "protocol", "matched": "ARGS:q"});
    let beside = |query| concern(alert(rule.clone(), query));
    assert_eq!(beside("q=caf%C3%A9"), Some(Concern::SitePolicy));
    assert_eq!(beside("q=admin%00"), None);
}

#[test]
fn a_rule_of_site_policy_hides_no_other_rule() {
    for rule in [
        json!({"id": "920180", "class": "protocol"}),
        json!({"id": "920350", "class": "protocol", "matched": ["headers", "ARGS:q"]}),
        json!({"id": "920350", "class": "protocol", "other_classes": ["java"]}),
    ] {
        assert_eq!(concern(alert(rule.clone(), "q=lamp")), None, "{rule}");
    }
    let content_type = json!({"id": "920420", "class": "protocol"});
    assert_eq!(concern(without_body(alert(content_type, "q=lamp"))), None);
}

#[test]
fn a_fault_a_fixture_s_doubt_or_a_forbidden_class_is_another_concern() {
    let alert = || alert(json!({"id": "911100"}), "q=lamp");
    for report in [ReplayFinding::TimedOut.into(), withheld(false)] {
        assert_eq!(concern_after(&Policy::default(), alert(), &report), None);
    }
    let strict = Policy {
        forbidden_classes: vec!["xss".to_owned()],
        ..Policy::default()
    };
    let no_effect = ReplayFinding::NoEffect.into();
    assert_eq!(concern_after(&strict, alert(), &no_effect), None);
}

#[test]
fn a_link_is_the_only_concern_beside_plain_data() {
    let beside = |rest: &str| {
        let query = format!("site=https://example.org/&{rest}");
        let alert = alert(json!({"class": "remote_inclusion"}), &query);
        concern_after(&Policy::default(), alert, &withheld(true))
    };
    assert_eq!(beside("q=lamp"), Some(Concern::PublicUrl));
    assert_eq!(beside(ODD), None);
}

#[test]
fn an_unlogged_body_is_small_only_beside_a_flagged_part_that_is_whole_and_inert() {
    let flagged = |place, query| alert(json!({"class": "sqli", "matched": place}), query);
    let unlogged = |place, query| concern(without_body(flagged(place, query)));
    assert_eq!(unlogged(json!("query"), "q=a"), Some(Concern::UnloggedPart));
    assert_eq!(unlogged(json!("query"), ODD), None);
    for place in [json!("body"), json!("ARGS:q"), json!("other"), json!([])] {
        assert_eq!(unlogged(place.clone(), "q=a"), None, "{place}");
    }
    let cut = [("body", json!("a=1")), ("fidelity", json!({"body": "cut"}))];
    assert_eq!(concern(with(flagged(json!("query"), "q=a"), &cut)), None);
}

#[test]
fn a_probe_is_the_only_concern_after_a_404_unless_the_request_holds_more() {
    let probe = |class, query, status| {
        let changes = [("path", json!("/.git/config")), ("status", json!(status))];
        with(alert(json!({"class": class}), query), &changes)
    };
    assert_eq!(concern(probe("lfi", "", 404)), Some(Concern::FileAccess));
    assert_eq!(concern(probe("lfi", "", 200)), None);
    assert_eq!(concern(probe("lfi", ODD, 404)), None);
    assert_eq!(concern(probe("lfi", "f=expect://id", 404)), None);
    assert_eq!(concern(probe("java", "", 404)), None);

    let url_only = |class| with(probe(class, "", 404), &[("headers", Value::Null)]);
    assert_eq!(concern(url_only("lfi")), Some(Concern::FileAccess));
    assert_eq!(concern(url_only("jndi")), None);
}

#[test]
fn only_a_file_read_that_got_a_404_is_replayed_further() {
    let rest = |class, status| {
        let alert = with(alert(json!({"class": class}), "q=a"), &[("status", status)]);
        let alert = Alert::from_json(alert).unwrap();
        let mut approved = Policy::default().approve(&alert, false).unwrap();
        approved
            .skip_a_failed_read(&alert, &withheld(false))
            .then_some(approved)
    };
    let turns = rest("lfi", json!(404)).unwrap().plan().turns.len();
    assert_eq!(turns, classes::contracts().len() - FILE_CLASSES.len());
    assert!(rest("lfi", json!(200)).is_none() && rest("jndi", json!(404)).is_none());
}

#[test]
fn a_rule_of_site_policy_hides_no_other_rule_that_fired() {
    let beside = |other: &str| {
        let rule = json!({"id": "920320", "fired": [{"id": "920320"}, {"id": other}]});
        concern(alert(rule, "q=a"))
    };
    assert_eq!(beside("949110"), Some(Concern::SitePolicy));
    assert_eq!(beside("virtual-patch-7"), None);
}
