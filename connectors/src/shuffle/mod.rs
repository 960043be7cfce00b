//! Shuffle, which has no alert schema: a body is whatever a workflow's author built.

mod webhook;

use sentinelsandbox_engine::{Alert, Fidelity};
use serde_json::{Map, Value};

use crate::fields::Fields;
use crate::intake::{
    Reading, Received, Unreadable, alert_in, any_vendor, each, identified, unless_echo,
};
use crate::{VENDORS, Vendor, documents, field_map, generic, logs, target};

pub const VENDOR: Vendor = Vendor {
    name: "shuffle",
    recognises,
    read,
    destinations: &[webhook::KIND],
};

/// Each subflow may wrap the alert once more. JSON inside strings escapes the parser's own limit.
const DEEPEST_WRAPPING: usize = 8;
const WRAPPER_KEYS: [&str; 3] = ["source", "execution_id", "alert"];
/// Objects that arrive as text when a template puts quotes round their variable.
const OBJECT_KEYS: [&str; 3] = ["rule", "request", "all_fields"];

fn recognises(document: &Value) -> bool {
    let fields = Fields(document);
    wrapped(document).is_some()
        || fields.has("all_fields")
        || (fields.has("title") && is_flat(fields))
}

fn read(document: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let mut all = unwrap(document, reading, 0)?;
    for Received { alert, .. } in &mut all {
        *alert = identified(std::mem::take(alert), document);
        // Shuffle deletes `{{...}}` from what passes through it and rewrites escapes, so harmless text proves nothing.
        if let Some(request) = alert.request.as_mut().filter(|_| !reading.preserves_text) {
            target::mark_all(request, Fidelity::Altered);
        }
    }
    Ok(all)
}

/// Suricata and Kibana have an `alert` key too, among many others.
fn wrapped(document: &Value) -> Option<&Value> {
    let has_no_more = document
        .as_object()?
        .keys()
        .all(|key| WRAPPER_KEYS.contains(&key.as_str()));
    document
        .get("alert")
        .filter(|_| has_no_more || document["source"] == VENDOR.name)
}

fn is_flat(record: Fields) -> bool {
    !record.has("_raw")
        && ["url", "path", "query", "body"]
            .iter()
            .any(|field| record.text(field).is_some())
}

fn unwrap(document: &Value, reading: &Reading, depth: usize) -> Result<Vec<Received>, Unreadable> {
    if depth > DEEPEST_WRAPPING {
        return Err(Unreadable(format!(
            "the alert is wrapped more than {DEEPEST_WRAPPING} times"
        )));
    }
    let unwrap_all =
        |inner: &[Value]| each("alert", inner, |inner| unwrap(inner, reading, depth + 1));
    match (wrapped(document), document) {
        (Some(inner), _) => unwrap(inner, reading, depth + 1),
        (_, Value::Array(inner)) => unwrap_all(inner),
        (_, Value::String(text)) => match documents::split(text) {
            Ok(inner) => unwrap_all(&inner),
            Err(broken) if text.trim_start().starts_with('{') => Err(broken),
            Err(_) => Ok(vec![logs::from_text(text).unwrap_or_default().into()]),
        },
        (_, Value::Object(record)) => read_record(&restored(record), reading),
        _ => Ok(vec![Alert::default().into()]),
    }
}

/// Undoes what quoting a variable does to null and to an object.
fn restored(record: &Map<String, Value>) -> Value {
    let restore = |key: &str, value: &Value| match value.as_str() {
        Some("None") => Value::Null,
        Some(text) if OBJECT_KEYS.contains(&key) => logs::parse_json(text.as_bytes())
            .ok()
            .filter(Value::is_object)
            .unwrap_or_else(|| value.clone()),
        _ => value.clone(),
    };
    record
        .iter()
        .map(|(key, value)| (key.clone(), restore(key, value)))
        .collect()
}

fn read_record(record: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    if let Some(read) = is_another_s(record)
        .then(|| any_vendor(record, reading))
        .flatten()
    {
        return read;
    }
    let fields = Fields(record);
    let is_mapped = field_map::finds_request(fields, &reading.field_map);
    let found = match fields.get("all_fields") {
        _ if is_mapped => alert_in(fields, reading),
        _ if is_flat(fields) => None,
        wazuh => alert_in(wazuh.map_or(fields, Fields), reading),
    };
    let alert = match found {
        Some(alert) => alert,
        None => alert_in(fields, &flat(reading)).unwrap_or_default(),
    };
    unless_echo(fields, Ok(vec![alert.into()]))
}

/// Whether another vendor would read the record. It is never this one, so only `unwrap` recurses.
fn is_another_s(record: &Value) -> bool {
    match VENDORS.iter().find(|vendor| (vendor.recognises)(record)) {
        Some(vendor) if vendor.name == generic::VENDOR.name => generic::is_own_shape(record),
        vendor => vendor.is_some_and(|vendor| vendor.name != VENDOR.name),
    }
}

/// The reading for a template with one variable for each field. The admin's own map outranks it.
fn flat(reading: &Reading) -> Reading {
    let same = "id source_ip blocked status rule_id class matched method url path query headers body host user_agent";
    let pairs = same
        .split(' ')
        .map(|part| (part, part))
        .chain([("time", "timestamp"), ("rule_name", "title")]);
    let pairs = pairs.map(|(part, field)| (part.to_owned(), field.to_owned()));
    Reading {
        field_map: pairs.chain(reading.field_map.clone()).collect(),
        ..reading.clone()
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_engine::Part;
    use serde_json::json;

    use super::*;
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
            let all = read(
                &from_our_app(whole.clone()),
                &Reading {
                    preserves_text,
                    ..Reading::default()
                },
            )
            .unwrap();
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
