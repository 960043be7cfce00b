//! Splunk: the stock webhook and our own alert action in; the HTTP Event Collector and notable comments out.

mod hec;
mod notable;

use std::collections::BTreeMap;
use std::slice;

use serde_json::Value;

use crate::fields::Fields;
use crate::intake::{
    Origin, Reading, Received, Unreadable, alert_in, digest_id, each, unless_echo,
};
use crate::{Vendor, class};

pub const VENDOR: Vendor = Vendor {
    name: "splunk",
    recognises,
    read,
    destinations: &[hec::KIND, notable::KIND],
};

/// In the origin: the notable's id in Enterprise Security.
const EVENT_ID: &str = "event_id";
/// In the origin: other rows came with the same notable, so no one verdict speaks for it.
const SHARES_NOTABLE: &str = "shares_notable";
/// Leaves room for the row's hash in an alert's id.
const LONGEST_SID: usize = 400;

fn recognises(document: &Value) -> bool {
    Fields(document).has("sid")
        && ["result", "results"]
            .iter()
            .any(|key| document.get(key).is_some())
}

/// Takes only `sid`, `search_name` and the rows, so a `session_key` in the envelope goes no further.
fn read(document: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let envelope = Fields(document);
    let sid = envelope
        .first(&["sid"])
        .ok_or_else(|| not_an_envelope("it has no `sid`"))?;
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
    let mut all = each("row", rows, |row| read_row(row, &sid, reading))?;
    for rule in all.iter_mut().map(|received| &mut received.alert.rule) {
        class::fall_back_on(
            rule,
            rule.name
                .clone()
                .or_else(|| envelope.first(&["search_name"])),
        );
    }
    mark_shared_notables(&mut all);
    Ok(all)
}

fn not_an_envelope(why: &str) -> Unreadable {
    Unreadable(format!(
        "not a Splunk alert: {why}. Other shapes go to a connector of kind generic"
    ))
}

fn read_row(row: &Value, sid: &str, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    // A search that fires with no rows sends a null result.
    if !row.is_object() && !row.is_null() {
        return Err(Unreadable(
            "a Splunk result must be an object of fields".to_owned(),
        ));
    }
    let fields = Fields(row);
    let mut alert = alert_in(fields, reading).unwrap_or_default();
    // The rows of one search share its sid.
    let mapped_id = reading
        .field_map
        .get("id")
        .and_then(|field| fields.first(&[field]));
    alert.id = mapped_id.unwrap_or_else(|| format!("{sid}:{}", digest_id(&row.to_string())));
    let event_id = fields
        .first(&[EVENT_ID])
        .filter(|id| notable::is_event_id(id));
    let origin = Origin::from_iter(event_id.map(|id| (EVENT_ID.to_owned(), id)));
    unless_echo(fields, Ok(vec![Received { alert, origin }]))
}

fn mark_shared_notables(all: &mut [Received]) {
    let mut by_notable: BTreeMap<String, Vec<&mut Origin>> = BTreeMap::new();
    for Received { origin, .. } in all {
        if let Some(event_id) = origin.get(EVENT_ID).cloned() {
            by_notable.entry(event_id).or_default().push(origin);
        }
    }
    for origin in by_notable
        .into_values()
        .filter(|origins| origins.len() > 1)
        .flatten()
    {
        origin.insert(SHARES_NOTABLE.to_owned(), true.to_string());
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
