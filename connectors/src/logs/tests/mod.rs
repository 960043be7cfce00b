//! What each format yields. Every record here was written for these tests.

mod appliances;
mod cloud;
mod exports;
mod modsecurity;
mod proxies;
mod schemas;
mod text;

use sentinelsandbox_model::{Alert, Part};
use serde_json::{Value, json};

use super::joined;
use crate::files;
use crate::intake::Reading;
use crate::record::{Decoder, JsonFields};

fn from_fields(record: JsonFields) -> Option<Alert> {
    super::from_fields(record, Decoder::Lossy)
}

fn from_text(record: &str) -> Option<Alert> {
    Some(super::from_text(record, Decoder::Lossy)?.alert)
}

fn alert(record: impl Into<Value>) -> Alert {
    let record = record.into();
    record
        .as_str()
        .map_or_else(|| from_fields(JsonFields(&record)), from_text)
        .unwrap()
}

/// The alerts in a file that has no bad record.
#[track_caller]
fn in_file(text: &str) -> Vec<Alert> {
    let reading = Reading::default();
    let outcomes = files::alerts(text.as_bytes(), &reading);
    outcomes.collect::<Result<_, _>>().unwrap()
}

/// Asserts the values at these JSON pointers, and that the alert is valid in the schema.
#[track_caller]
fn assert_has(alert: &Alert, expected: Value) {
    let found = serde_json::to_value(alert).unwrap();
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            found.pointer(pointer).unwrap_or(&Value::Null),
            value,
            "{pointer} of {found}"
        );
    }
    Alert::from_json(found).unwrap();
}

#[test]
fn no_format_claims_the_alert_schema() {
    let own = json!({"id": "a", "request": {"path": "/"}, "url": "/other", "_raw": r#"{"url": "/other"}"#});
    assert!(from_fields(JsonFields(&own)).is_none() && from_text(&own.to_string()).is_none());
}

#[test]
fn records_nested_without_end_are_not_followed() {
    let nested = (0..8).fold(
        json!({"url": "/"}),
        |inner, _| json!({"_raw": inner.to_string()}),
    );
    assert!(from_fields(JsonFields(&nested)).is_none());
}

#[test]
fn alerts_with_one_id_and_different_requests_are_not_joined() {
    let event = |path: &str| alert(json!({"RayID": "r1", "ClientRequestPath": path}));
    assert_eq!(
        joined(vec![event("/a"), event("/b"), event("/a")]),
        [event("/a"), event("/b")]
    );
}

#[test]
fn a_rule_that_names_no_place_keeps_a_joined_alert_from_being_cleared() {
    let row = |id: &str, data: &str| {
        alert(
            json!({"TransactionId": "t", "RequestUri": "/?q=a", "RuleId": id, "DetailedData": data}),
        )
    };
    let named = || row("942100", "Matched Data: a found within ARGS_GET:q: a");
    assert_eq!(
        joined(vec![row("949110", ""), named()])[0].missing_parts(),
        [Part::Body]
    );
    assert_eq!(
        joined(vec![row("941100", ""), named()])[0].missing_parts(),
        [Part::Headers, Part::Body]
    );
}

#[test]
fn every_attack_class_that_fired_is_kept() {
    let row = |id: &str| alert(json!({"TransactionId": "t", "RequestUri": "/?q=a", "RuleId": id}));
    let first = joined(vec![row("944100"), row("942100"), row("920300")]).remove(0);
    let all = joined(vec![first, row("949110")]).remove(0);
    assert_has(
        &all,
        json!({"/rule/class": "sqli", "/rule/other_classes": ["java"]}),
    );
}
