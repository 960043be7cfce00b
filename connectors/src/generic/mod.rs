//! The generic connector: the alert schema itself, or any known log record, in; a signed webhook out.

mod ocsf;
mod webhook;

use sentinelsandbox_engine::Alert;
use serde_json::Value;

pub(crate) use self::ocsf::is_our_finding;
pub(crate) use self::webhook::test_event;
use crate::fields::Fields;
use crate::intake::{Reading, Received, Unreadable, alert_in, each, identified, unless_echo};
use crate::{Vendor, class, field_map, files, logs};

pub const VENDOR: Vendor = Vendor {
    name: "generic",
    recognises: |_| true,
    read,
    destinations: &[webhook::KIND],
};

const ALERT_KEYS: [&str; 7] = [
    "id",
    "time",
    "source_ip",
    "blocked",
    "status",
    "rule",
    "request",
];
const REMEDY: &str = "For a shape of your own, name its fields in the connector's field_map";

/// Whether a document is in the alert schema or is a list of alerts, as opposed to a log record.
pub(crate) fn is_own_shape(document: &Value) -> bool {
    is_in_schema(document) || listed(document).is_some()
}

/// The alerts in a body that is read like a log file. `None` if it is broken JSON, or starts in no known format.
pub(crate) fn read_text(
    text: &str,
    reading: &Reading,
) -> Option<Result<Vec<Received>, Unreadable>> {
    if text.trim_start().starts_with('{') {
        return None;
    }
    let mut alerts = files::alerts(text.as_bytes(), reading).peekable();
    alerts.peek()?.as_ref().ok()?;
    Some(
        alerts
            .map(|alert| {
                alert
                    .map(Received::from)
                    .map_err(|bad| Unreadable(bad.to_string()))
            })
            .collect(),
    )
}

/// One alert for each request, if the records are from a log that writes several for one.
pub(crate) fn joined(records: &[Value], all: Vec<Received>) -> Vec<Received> {
    if records.len() < 2 || !records.iter().all(|record| logs::is_piece(Fields(record))) {
        return all;
    }
    logs::joined(all.into_iter().map(|received| received.alert).collect())
        .into_iter()
        .map(Received::from)
        .collect()
}

fn read(document: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let Some(records) = listed(document) else {
        return read_record(document, reading);
    };
    let all = each("alert", records, |record| {
        unless_echo(Fields(record), read_record(record, reading))
    })?;
    Ok(joined(records, all))
}

fn listed(document: &Value) -> Option<&Vec<Value>> {
    document.get("alerts").unwrap_or(document).as_array()
}

/// An alert may be as little as an id, if no other key suggests a log record.
fn is_in_schema(record: &Value) -> bool {
    let has_only_its_keys = |object: &serde_json::Map<String, Value>| {
        !object.is_empty() && object.keys().all(|key| ALERT_KEYS.contains(&key.as_str()))
    };
    record.as_object().is_some_and(has_only_its_keys) || logs::is_alert_schema(record)
}

fn read_record(record: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let found = match record {
        Value::String(text) => logs::from_text(text),
        _ if is_in_schema(record)
            && !field_map::finds_request(Fields(record), &reading.field_map) =>
        {
            None
        }
        _ => alert_in(Fields(record), reading),
    };
    let alert = match found {
        Some(alert) => identified(alert, record),
        None if is_in_schema(record)
            || record["rule"].is_object()
            || record["request"].is_object() =>
        {
            validated(record)?
        }
        None => {
            return Err(Unreadable(format!(
                "neither in the alert schema nor a known log record. {REMEDY}"
            )));
        }
    };
    Ok(vec![alert.into()])
}

fn validated(record: &Value) -> Result<Alert, Unreadable> {
    let mut alert = Alert::from_json(record.clone())
        .map_err(|invalid| Unreadable(format!("not a valid alert: {invalid}. {REMEDY}")))?;
    alert.rule.class = alert
        .rule
        .class
        .or_else(|| class::of_rule_id(&alert.rule.id).map(str::to_owned));
    Ok(alert)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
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
            let alert = read(&json!({"id": "a", "request": request}), &reading)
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
