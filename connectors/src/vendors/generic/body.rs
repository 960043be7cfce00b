//! Reads a body that has no vendor's envelope: alerts in our own schema, or a log's records.

use std::borrow::Borrow;

use sentinelsandbox_model::{Alert, read_alert};
use serde_json::Value;

use crate::intake::{Intake, Received, Unreadable, read_each, unless_echo};
use crate::logfile::{self, FileFormat};
use crate::logs;
use crate::record::limits::Built;
use crate::record::{Decoder, JsonFields, class, ensure_id};

/// The keys of the alert schema.
const ALERT_KEYS: [&str; 7] = [
    "id",
    "time",
    "source_ip",
    "blocked",
    "status",
    "rule",
    "request",
];
const REMEDY: &str =
    "For a shape of your own, name its fields in a connector's field_map, or with --field";

/// Whether a document is in the alert schema or is a list of alerts, as opposed to a log record.
pub fn recognises(document: &Value) -> bool {
    is_in_schema(document) || listed_alerts(document).is_some()
}

/// The alerts in one JSON document.
pub fn read(document: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    if let Some(records) = logs::exports::records_in(document) {
        return read_export(records, intake);
    }
    let Some(records) = listed_alerts(document) else {
        return read_record(document, intake);
    };
    let all = read_each("alert", records, |record| {
        unless_echo(JsonFields(record), read_record(record, intake))
    })?;
    if records.len() < 2 {
        return Ok(all);
    }
    Ok(joined(records.iter(), all))
}

/// The alerts in an export's records.
fn read_export(
    records: logs::exports::Records,
    intake: Intake,
) -> Result<Vec<Received>, Unreadable> {
    let mut alerts = Vec::new();
    let mut built = Built::default();
    for (index, record) in records.enumerate() {
        match logged_alert(&record, intake) {
            Some(alert) => {
                built.add(&alert)?;
                alerts.push(alert);
            }
            None if logs::is_other_event(&record) => {}
            None => {
                let number = index + 1;
                return Err(Unreadable(format!(
                    "record {number} of the export is in no known format. {REMEDY}"
                )));
            }
        }
    }
    Ok(logs::joined(alerts)
        .into_iter()
        .map(Received::from)
        .collect())
}

/// The alerts in a body that is read as a log file is.
///
/// It is `None` if the body is broken JSON, or starts in no known format.
pub fn read_as_file(body: &[u8], intake: Intake) -> Option<Result<Vec<Received>, Unreadable>> {
    // A body is never unpacked, because the limit on its size would then bound nothing.
    if logfile::is_gzip(body) || Decoder::Lossy.text(body).trim_start().starts_with('{') {
        return None;
    }
    let mut all = Vec::new();
    let mut built = Built::default();
    for outcome in logfile::alerts(body, intake, FileFormat::Auto) {
        match outcome {
            Ok(alert) => match built.add(&alert) {
                Ok(()) => all.push(Received::from(alert)),
                Err(too_much) => return Some(Err(too_much)),
            },
            Err(_) if all.is_empty() => return None,
            Err(bad) => return Some(Err(Unreadable(bad.to_string()))),
        }
    }
    if all.is_empty() { None } else { Some(Ok(all)) }
}

/// One alert for each request, if the records are from a log that writes several for one.
pub fn joined(records: impl Iterator<Item: Borrow<Value>>, all: Vec<Received>) -> Vec<Received> {
    let mut others = records
        .filter(|record| !logs::is_audit_record(record.borrow()))
        .peekable();
    if others.peek().is_none() || !others.all(|record| logs::is_piece(JsonFields(record.borrow())))
    {
        return all;
    }
    let pieces = all.into_iter().map(|received| received.alert).collect();
    logs::joined(pieces)
        .into_iter()
        .map(Received::from)
        .collect()
}

/// The records in `{"alerts": [...]}`, or in a bare array.
fn listed_alerts(document: &Value) -> Option<&Vec<Value>> {
    document.get("alerts").unwrap_or(document).as_array()
}

/// Whether a record is in the alert schema. An id is enough, if no other key suggests a log record.
fn is_in_schema(record: &Value) -> bool {
    let Value::Object(object) = record else {
        return false;
    };
    let has_only_alert_keys = object.keys().all(|key| ALERT_KEYS.contains(&key.as_str()));
    (!object.is_empty() && has_only_alert_keys) || logs::is_alert_schema(record)
}

fn read_record(record: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    if let Some(mut alert) = logged_alert(record, intake) {
        ensure_id(&mut alert, record);
        return Ok(vec![alert.into()]);
    }
    // A record that only resembles the schema is validated too, for a message that says why not.
    if is_in_schema(record) || record["rule"].is_object() || record["request"].is_object() {
        return Ok(vec![validated(record)?.into()]);
    }
    Err(Unreadable(format!(
        "neither in the alert schema nor a known log record. {REMEDY}"
    )))
}

/// The alert that a log format or the field map finds in a record.
///
/// A record in the alert schema is left to that schema, unless the map finds a request in it.
fn logged_alert(record: &Value, intake: Intake) -> Option<Alert> {
    if let Value::String(text) = record {
        return Some(logs::from_text(text, intake.decoder)?.alert);
    }
    if is_in_schema(record) && !intake.maps_request_in(JsonFields(record)) {
        return None;
    }
    intake.alert_in(JsonFields(record))
}

fn validated(record: &Value) -> Result<Alert, Unreadable> {
    let mut alert = read_alert(record)
        .map_err(|invalid| Unreadable(format!("not a valid alert: {invalid}. {REMEDY}")))?;
    if alert.rule.class.is_none() {
        alert.rule.class = class::of_rule_id(&alert.rule.id).map(str::to_owned);
    }
    Ok(alert)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::VENDORS;
    use crate::intake::Reading;
    use crate::testing::{only_alert, receive, refusal};

    const ACCESS_LINE: &str =
        r#"203.0.113.5 - - [03/Jun/2026:09:07:02 +0000] "GET /p?a=1 HTTP/1.1" 200 5 "-" "curl""#;

    #[test]
    fn alerts_come_alone_or_in_a_list() {
        let alert = |id: &str| json!({"id": id, "rule": {"id": 942100}, "request": {"query": "a"}, "url": "/other"});
        assert_eq!(only_alert("generic", alert("a"))["request"]["query"], "a");
        for body in [
            json!([alert("a"), alert("b")]),
            json!({"alerts": [alert("a"), alert("b")]}),
        ] {
            let all = receive("generic", body);
            assert_eq!(
                (
                    all.len(),
                    all[1].alert.id.as_str(),
                    all[1].alert.rule.class.as_deref()
                ),
                (2, "b", Some("sqli"))
            );
        }
        assert_eq!(
            only_alert("generic", json!({"id": "a"}))["request"],
            Value::Null
        );
    }

    #[test]
    fn a_broken_alert_gets_its_validation_error_and_an_unknown_shape_a_remedy() {
        assert!(
            refusal("generic", json!({"id": "a", "request": {"headers": "x"}}))
                .contains("/request/headers")
        );
        assert!(
            refusal("generic", json!({"request": {"path": "/"}})).contains("\"id\" is a required")
        );
        assert!(
            refusal("generic", json!({"alerts": [{"id": "a"}, {"id": []}]}))
                .starts_with("alert 2 of 2")
        );
        for unknown in [json!({}), json!({"id": "a", "uri_of_mine": "/"}), json!(7)] {
            let message = refusal("generic", unknown);
            assert!(
                message.starts_with("neither") && message.contains("field_map"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_field_map_outranks_the_schema_only_where_it_finds_a_request() {
        let reading: Reading =
            serde_json::from_value(json!({"field_map": {"id": "id", "url": "request.uri"}}))
                .unwrap();
        for request in [json!({"uri": "/p"}), json!({"path": "/p"})] {
            let alert = read(
                &json!({"id": "a", "request": request}),
                Intake::new(VENDORS, &reading),
            )
            .unwrap()
            .remove(0)
            .alert;
            assert_eq!(alert.request.unwrap().path.as_deref(), Some("/p"));
        }
    }

    #[test]
    fn the_records_of_one_request_are_joined() {
        let row = |rule: &str| {
            let properties = json!({"transactionId": "t1", "requestUri": "/p?a=1", "ruleId": rule});
            json!({"category": "ApplicationGatewayFirewallLog", "properties": properties})
        };
        let rows = json!([row("949110"), row("942100")]);
        for body in [json!({"alerts": rows}), rows] {
            assert_eq!(only_alert("generic", body)["rule"]["id"], "942100");
        }
    }

    #[test]
    fn plain_text_is_read_as_log_records() {
        assert_eq!(
            only_alert("generic", ACCESS_LINE)["request"]["query"],
            "a=1"
        );
        assert_eq!(
            receive(
                "generic",
                format!("{ACCESS_LINE}\r\n{}\n", ACCESS_LINE.replace("a=1", "a=2"))
            )
            .len(),
            2
        );
        assert!(refusal("generic", format!("{ACCESS_LINE}\nsome words")).starts_with("line 2: "));
        assert!(refusal("splunk", ACCESS_LINE).contains("not JSON"));
    }
}
