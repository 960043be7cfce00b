//! Reads what a Splunk alert posts: a search's id and name, and one row or several.

use std::collections::HashMap;
use std::slice;

use serde_json::Value;

use super::origin::{EVENT_ID, SHARES_NOTABLE, is_event_id};
use crate::intake::{Intake, Received, Unreadable, read_each, unless_echo};
use crate::record::aggregate::mark_as_one_of_several;
use crate::record::limits::shared;
use crate::record::{JsonFields, class, digest_id};

/// The most characters of a search's id that go in an alert's id. It leaves room for the row's
/// hash.
const LONGEST_SID: usize = 400;

/// Whether a document has a search's id and its results.
pub fn recognises(document: &Value) -> bool {
    let has_results = document.get("result").is_some() || document.get("results").is_some();
    has_results && JsonFields(document).has("sid")
}

/// An alert for each row.
///
/// It takes only `sid`, `search_name` and the rows, so a `session_key` goes no further.
pub fn read(document: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    let envelope = JsonFields(document);
    let Some(sid) = envelope.first(&["sid"]) else {
        return Err(not_an_envelope("it has no `sid`"));
    };
    let sid: String = sid.chars().take(LONGEST_SID).collect();
    let rows = match (envelope.get("results"), document.get("result")) {
        (Some(Value::Array(rows)), _) => rows,
        (None, Some(row)) => slice::from_ref(row),
        _ => {
            return Err(not_an_envelope(
                "it has neither a `result` nor an array of `results`",
            ));
        }
    };
    let mut all = read_each("row", rows, |row| read_row(row, &sid, intake))?;
    let search_name = envelope.first(&["search_name"]).as_deref().map(shared);
    for Received { alert, .. } in &mut all {
        let name = alert.rule.name.clone().or_else(|| search_name.clone());
        class::fall_back_on(&mut alert.rule, name);
    }
    mark_shared_notables(&mut all);
    Ok(all)
}

fn not_an_envelope(why: &str) -> Unreadable {
    Unreadable(format!(
        "not a Splunk alert: {why}. Other shapes go to a connector of kind generic"
    ))
}

fn read_row(row: &Value, sid: &str, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    // A search that fires with no rows sends a null result.
    if !row.is_object() && !row.is_null() {
        return Err(Unreadable(
            "a Splunk result must be an object of fields".to_owned(),
        ));
    }
    let fields = JsonFields(row);
    let mut received = Received::from(intake.alert_in(fields).unwrap_or_default());
    let id_field = intake.reading.field_map.get("id");
    received.alert.id = match id_field.and_then(|field| fields.first(&[field])) {
        Some(mapped_id) => mapped_id,
        // The rows of one search share its id.
        None => format!("{sid}:{}", digest_id(&row.to_string())),
    };
    // `stats count, latest(url)` shows the last of the events that it counts.
    let count = fields
        .first(&["count"])
        .and_then(|it| it.parse::<f64>().ok());
    if count.is_some_and(|count| count > 1.0) && !fields.has("_raw") {
        mark_as_one_of_several(&mut received.alert);
    }
    if let Some(event_id) = fields.first(&[EVENT_ID])
        && is_event_id(&event_id)
    {
        received.origin.insert(EVENT_ID.to_owned(), event_id);
    }
    unless_echo(fields, Ok(vec![received]))
}

/// Marks each alert whose notable event has other alerts too.
fn mark_shared_notables(all: &mut [Received]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for Received { origin, .. } in all.iter() {
        if let Some(event_id) = origin.get(EVENT_ID) {
            *counts.entry(event_id.clone()).or_default() += 1;
        }
    }
    for Received { origin, .. } in all {
        if origin
            .get(EVENT_ID)
            .is_some_and(|event_id| counts[event_id] > 1)
        {
            origin.insert(SHARES_NOTABLE.to_owned(), true.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{only_alert, receive, refusal, sample};

    fn alert(number: &str) -> Value {
        only_alert("splunk", sample("splunk", number))
    }

    #[test]
    fn a_cim_row_gives_its_request_and_rule() {
        let alert = alert("01");
        assert_eq!(alert["request"]["query"], "id=1%27%20OR%20%271%27%3D%271");
        assert_eq!(
            (&alert["rule"]["class"], &alert["status"]),
            (&json!("sqli"), &json!(200))
        );
        assert!(
            alert["id"]
                .as_str()
                .unwrap()
                .starts_with("scheduler__soc_alerts__search__RMD5a1b2c3d4e5f60718")
        );
    }

    #[test]
    fn a_summary_row_keeps_every_value_and_cannot_be_cleared() {
        let text = alert("02").to_string();
        assert!(
            text.contains("../../etc/passwd") && text.contains("1' OR '1'='1"),
            "{text}"
        );
        assert!(
            !receive("splunk", sample("splunk", "02"))[0]
                .alert
                .missing_parts()
                .is_empty()
        );
    }

    #[test]
    fn a_row_without_cim_fields_is_read_from_its_raw_text() {
        let request = &alert("03")["request"];
        assert_eq!(
            (&request["path"], &request["query"]),
            (&json!("/download"), &json!("file=..%2F..%2Fetc%2Fpasswd"))
        );
    }

    #[test]
    fn a_notable_keeps_its_event_id_and_its_status_is_not_http_s() {
        let Received { alert, origin } = receive("splunk", sample("splunk", "04")).remove(0);
        assert!(origin[EVENT_ID].ends_with("@@notable@@c82561ec215a6e31807ceedf3b3bd25e"));
        assert_eq!((alert.status, origin.len()), (None, 1));
        assert_eq!(
            alert.request.unwrap().body.as_deref(),
            Some("user=admin%27+OR+%271%27%3D%271&pass=x")
        );
    }

    #[test]
    fn a_null_result_is_an_alert_with_no_request() {
        assert_eq!(alert("05")["request"], Value::Null);
    }

    #[test]
    fn every_row_of_our_action_is_its_own_alert_and_the_session_key_is_left_behind() {
        let event_id = format!(
            "6F1B7C52-3A9D-4E08-B1C4-7D2E90A5F361@@notable@@{}",
            "a".repeat(32)
        );
        let row = |rid: &str| json!({"rid": rid, "url": "/p?a=1", "event_id": event_id});
        let body = json!({"sid": "s", "session_key": "hunter2", "results": [row("0"), row("1")]});
        let all = receive("splunk", &body);
        assert_ne!(all[0].alert.id, all[1].alert.id);
        assert_eq!(all[1].alert.id, receive("splunk", &body)[1].alert.id);
        for Received { alert, origin } in all {
            assert!(
                origin.contains_key(SHARES_NOTABLE)
                    && !json!([alert, origin]).to_string().contains("hunter2")
            );
        }
    }

    #[test]
    fn the_search_s_name_stands_in_for_a_missing_rule() {
        let alert = only_alert(
            "splunk",
            json!({"sid": "s", "search_name": "WAF XSS", "result": {"url": "/"}}),
        );
        assert_eq!(alert["rule"], json!({"name": "WAF XSS", "class": "xss"}));
    }

    #[test]
    fn a_wrong_shape_is_named() {
        assert!(refusal("splunk", json!({"result": {}})).contains("`sid`"));
        assert!(refusal("splunk", json!({"sid": "s", "results": "x"})).contains("`results`"));
        assert!(
            refusal("splunk", json!({"sid": "s", "results": [{}, 7]})).starts_with("row 2 of 2")
        );
    }
}
