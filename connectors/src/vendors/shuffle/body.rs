//! Reads a body from Shuffle, which has no alert schema: a body is what a workflow's author built.

use sentinelsandbox_model::{Alert, Fidelity};
use serde_json::{Map, Value};

use crate::intake::{Intake, Received, Unreadable, read_each, unless_echo};
use crate::logs::{self, field_map::FieldMap};
use crate::record::{JsonFields, ensure_id, json, target};

/// The vendor's name, which our Shuffle app also sends as its wrapper's `source`.
pub const NAME: &str = "shuffle";

/// How many times an alert may be wrapped. Each subflow may wrap it once more, and JSON inside
/// strings escapes the parser's own limit.
const MAX_WRAPPING: usize = 8;
/// The keys of the wrapper that our Shuffle app puts round an alert.
const WRAPPER_KEYS: [&str; 3] = ["source", "execution_id", "alert"];
/// The keys of objects that arrive as text when a template puts quotes round their variable.
const OBJECT_KEYS: [&str; 3] = ["rule", "request", "all_fields"];
/// The parts of an alert that a flat template sends under their own names.
const FLAT_PARTS: [&str; 15] = [
    "id",
    "source_ip",
    "blocked",
    "status",
    "rule_id",
    "class",
    "matched",
    "method",
    "url",
    "path",
    "query",
    "headers",
    "body",
    "host",
    "user_agent",
];

/// Whether a document is our app's wrapper, Wazuh's alert as Shuffle holds it, or a flat template.
pub fn recognises(document: &Value) -> bool {
    let fields = JsonFields(document);
    wrapped_alert(document).is_some()
        || fields.has("all_fields")
        || (fields.has("title") && is_flat(fields))
}

/// The alerts in one JSON document.
pub fn read(document: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    let mut all = read_wrapped(document, intake, 0)?;
    for Received { alert, .. } in &mut all {
        ensure_id(alert, document);
        // Shuffle deletes `{{...}}` from what passes through it, and rewrites escapes. So text that
        // arrives harmless may not have been sent so.
        if !intake.reading.preserves_text
            && let Some(request) = &mut alert.request
        {
            target::mark_all(request, Fidelity::Altered);
        }
    }
    Ok(all)
}

/// The alert in our app's wrapper. Suricata and Kibana have an `alert` key too, among many others.
fn wrapped_alert(document: &Value) -> Option<&Value> {
    let object = document.as_object()?;
    let has_only_wrapper_keys = object
        .keys()
        .all(|key| WRAPPER_KEYS.contains(&key.as_str()));
    if has_only_wrapper_keys || document["source"] == NAME {
        object.get("alert")
    } else {
        None
    }
}

/// Whether a record is from a flat template, which has one variable for each part of a request.
fn is_flat(record: JsonFields) -> bool {
    let parts = ["url", "path", "query", "body"];
    !record.has("_raw") && parts.iter().any(|part| record.text(part).is_some())
}

/// Reads a value that lies inside `depth` wrappers, arrays and strings.
///
/// Whatever holds no request still gives an alert, so that the workflow gets its verdict.
fn read_wrapped(value: &Value, intake: Intake, depth: usize) -> Result<Vec<Received>, Unreadable> {
    if depth > MAX_WRAPPING {
        return Err(Unreadable(format!(
            "the alert is wrapped more than {MAX_WRAPPING} times"
        )));
    }
    let read_inner = |inner: &Value| read_wrapped(inner, intake, depth + 1);
    if let Some(inner) = wrapped_alert(value) {
        return read_inner(inner);
    }
    match value {
        Value::Object(record) => read_record(&unquoted(record), intake),
        Value::Array(elements) => read_each("alert", elements, read_inner),
        Value::String(text) => match json::split(text) {
            Ok(documents) => read_each("alert", &documents, read_inner),
            Err(broken) if broken.is_too_much() || text.trim_start().starts_with('{') => {
                Err(broken)
            }
            Err(_) => {
                let alert = logs::from_text(text, intake.decoder).map(|logged| logged.alert);
                Ok(vec![alert.unwrap_or_default().into()])
            }
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(vec![Alert::default().into()]),
    }
}

/// The record, after undoing what quoting a variable does to a null and to an object.
fn unquoted(record: &Map<String, Value>) -> Value {
    let mut record = record.clone();
    for (key, value) in &mut record {
        let Value::String(text) = value else { continue };
        if text == "None" {
            *value = Value::Null;
        } else if OBJECT_KEYS.contains(&key.as_str())
            && let Ok(object @ Value::Object(_)) = json::parse(text)
        {
            *value = object;
        }
    }
    record.into()
}

fn read_record(record: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    // This vendor is left out, so that only `read_wrapped` recurses, under its limit.
    if let Some(vendor) = intake.vendor_of_envelope(record)
        && vendor.name != NAME
    {
        return vendor.read_document(record, intake);
    }
    let fields = JsonFields(record);
    let logged = if intake.maps_request_in(fields) {
        intake.alert_in(fields)
    } else if is_flat(fields) {
        None
    } else {
        // Shuffle's integration for Wazuh keeps the whole alert under `all_fields`.
        intake.alert_in(JsonFields(fields.get("all_fields").unwrap_or(record)))
    };
    let alert = logged.or_else(|| intake.alert_by(&flat_map(intake), fields));
    unless_echo(fields, Ok(vec![alert.unwrap_or_default().into()]))
}

/// The field map for a flat template. The admin's own map outranks it.
fn flat_map(intake: Intake) -> FieldMap {
    let mut map = FieldMap::new();
    for part in FLAT_PARTS {
        map.insert(part.to_owned(), part.to_owned());
    }
    map.insert("time".to_owned(), "timestamp".to_owned());
    map.insert("rule_name".to_owned(), "title".to_owned());
    map.extend(intake.reading.field_map.clone());
    map
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::Part;
    use serde_json::json;

    use super::*;
    use crate::VENDORS;
    use crate::intake::Reading;
    use crate::testing::{notice, only_alert, receive, refusal, sample};

    fn alert(number: &str) -> Value {
        only_alert("shuffle", sample("shuffle", number))
    }

    fn from_our_app(alert: Value) -> Value {
        json!({"source": "shuffle", "execution_id": "e1", "alert": alert})
    }

    #[test]
    fn flat_fields_give_a_request_that_may_have_been_altered() {
        let expected = json!({
            "method": "GET", "path": "/products", "query": "id=1' OR '1'='1", "headers": [["Host", "shop.example.com"]],
            "body": null, "fidelity": {"path": "altered", "query": "altered", "headers": "altered"},
        });
        let flat = alert("01");
        assert_eq!(
            (&flat["id"], &flat["rule"]["class"]),
            (&json!("waf-20260603-0001"), &json!("sqli"))
        );
        assert_eq!(flat["request"], expected);
        assert_eq!(alert("05")["request"]["query"], "file=..\temp\notes.txt");
    }

    #[test]
    fn a_whole_exec_is_read_from_the_wazuh_alert_in_it() {
        let alert = alert("02");
        assert_eq!(
            (&alert["request"]["query"], &alert["status"]),
            (&json!("file=../../etc/passwd"), &json!(403))
        );
        assert_eq!(alert["rule"]["id"], "31104");
    }

    #[test]
    fn stringified_values_are_read_as_what_they_were() {
        let alert = alert("03");
        assert_eq!(
            (&alert["blocked"], &alert["request"]["method"]),
            (&json!(true), &Value::Null)
        );
        assert!(
            alert["request"]["headers"]
                .as_array()
                .unwrap()
                .contains(&json!(["Host", "portal.example.com"]))
        );
        assert_eq!(alert["request"]["body"], "username=' OR '1'='1&password=x");
        assert_eq!(
            only_alert("shuffle", json!({"url": "/", "body": "None"}))["request"]["body"],
            Value::Null
        );
        assert_eq!(
            only_alert("shuffle", json!({"id": 1, "request": r#"{"path": "/p"}"#}))["request"]["path"],
            "/p"
        );
    }

    #[test]
    fn another_vendor_s_alert_is_unwrapped_and_keeps_its_origin() {
        let request = &alert("04")["request"];
        assert_eq!(request["query"], "q=%3Cscript%3Ealert(1)%3C%2Fscript%3E");
        assert_eq!(request["fidelity"]["query"], "altered");
        assert!(
            receive("shuffle", from_our_app(sample("splunk", "04").into()))[0]
                .origin
                .contains_key("event_id")
        );
    }

    #[test]
    fn text_is_exact_only_on_the_admin_s_word() {
        let whole = json!({"id": "a", "request": {"method": "GET", "path": "/", "query": "", "headers": [], "body": ""}});
        for (preserves_text, missing) in [(false, &Part::ALL[..]), (true, &[])] {
            let reading = Reading {
                preserves_text,
                ..Reading::default()
            };
            let all = read(&from_our_app(whole.clone()), Intake::new(VENDORS, &reading)).unwrap();
            assert_eq!(all[0].alert.missing_parts(), missing);
        }
    }

    #[test]
    fn any_input_without_a_request_is_an_ordinary_alert_but_our_verdict_is_none() {
        for input in [
            Value::Null,
            json!(""),
            json!("some words"),
            json!({"ticket": 7}),
            json!({"title": "Odd"}),
        ] {
            let alert = only_alert("shuffle", from_our_app(input));
            assert!(alert["request"].is_null() && alert["id"] != "", "{alert}");
        }
        assert!(receive("shuffle", from_our_app(notice().event().to_string().into())).is_empty());
    }

    #[test]
    fn wrapping_has_a_limit() {
        let nested = (0..6).fold(json!({}), |inner, _| from_our_app(inner.to_string().into()));
        assert!(refusal("shuffle", nested).contains("wrapped more than 8 times"));
    }
}
