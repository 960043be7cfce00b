//! From the body of a webhook to its alerts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use sentinelsandbox_engine::{Alert, Fidelity, Part, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::fields::Fields;
pub use crate::origin::{CARRIES_FILE, Origin};
pub use crate::unreadable::Unreadable;
use crate::{VENDORS, Vendor, delivery, documents, field_map, generic};

#[derive(Debug)]
pub struct Received {
    pub alert: Alert,
    pub origin: Origin,
}

impl From<Alert> for Received {
    fn from(alert: Alert) -> Self {
        Self {
            alert,
            origin: Origin::new(),
        }
    }
}

/// A connector's settings for reading what it is sent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    /// For senders of a shape that nothing here knows: each part of an alert, and the field that holds it.
    pub field_map: BTreeMap<String, String>,
    /// The admin's word that a workflow tool passes alert text on unchanged.
    pub preserves_text: bool,
}

impl Reading {
    /// Refuses a field map that names a part that no alert has.
    pub fn validate(&self) -> Result<(), Unreadable> {
        field_map::validate(&self.field_map)
    }
}

impl Vendor {
    /// All the alerts in a webhook's body, or none. Our own verdict, sent back to us, holds no alerts.
    pub fn receive(&self, body: &[u8], reading: &Reading) -> Result<Vec<Received>, Unreadable> {
        let text = String::from_utf8_lossy(body);
        let read_all = |documents: &[Value]| {
            each("record", documents, |document| {
                self.read_document(document, reading)
            })
        };
        let mut all = match (documents::split(&text), self.name == generic::VENDOR.name) {
            (Ok(documents), true) => generic::joined(&documents, read_all(&documents)?),
            (Err(not_json), true) => generic::read_text(&text, reading).ok_or(not_json)??,
            (documents, false) => read_all(&documents?)?,
        };
        if matches!(text, Cow::Owned(_)) {
            all.iter_mut()
                .filter_map(|received| received.alert.request.as_mut())
                .for_each(mark_lost_bytes);
        }
        Ok(all)
    }

    fn read_document(
        &self,
        document: &Value,
        reading: &Reading,
    ) -> Result<Vec<Received>, Unreadable> {
        unless_echo(Fields(document), (self.read)(document, reading))
    }
}

/// The alerts in a document from whichever vendor it is recognised to be.
pub(crate) fn any_vendor(
    document: &Value,
    reading: &Reading,
) -> Option<Result<Vec<Received>, Unreadable>> {
    VENDORS
        .iter()
        .find(|vendor| (vendor.recognises)(document))
        .map(|vendor| vendor.read_document(document, reading))
}

/// The alerts of all the records, or the position of the first bad one among several.
pub(crate) fn each<T>(
    noun: &str,
    records: &[T],
    read: impl Fn(&T) -> Result<Vec<Received>, Unreadable>,
) -> Result<Vec<Received>, Unreadable> {
    let mut all = Vec::new();
    for (record, position) in records.iter().zip(1..) {
        all.extend(read(record).map_err(|problem| match records.len() {
            1 => problem,
            count => Unreadable(format!("{noun} {position} of {count}: {problem}")),
        })?);
    }
    Ok(all)
}

/// What was read from a record, or nothing if the record is our own verdict.
///
/// A request can plant our keys in a record, because Splunk makes a field of every `name=value` in a log line. So
/// the original text outranks the fields, and a record that shows a request or a rule is kept whatever its keys.
pub(crate) fn unless_echo(
    record: Fields,
    read: Result<Vec<Received>, Unreadable>,
) -> Result<Vec<Received>, Unreadable> {
    let is_verdict = |record: Fields| delivery::is_echo(record) || generic::is_our_finding(record);
    let is_marked = || match record.first(&["_raw"]) {
        Some(raw) => serde_json::from_str(&raw).is_ok_and(|original| is_verdict(Fields(&original))),
        None => is_verdict(record),
    };
    let shows_attack = |Received { alert, .. }: &Received| {
        alert.request.is_some()
            || !alert.rule.fragments.is_empty()
            || !alert.rule.id.is_empty()
            || alert.rule.name.is_some()
    };
    if read.iter().flatten().any(shows_attack) || !is_marked() {
        read
    } else {
        Ok(Vec::new())
    }
}

/// A byte that is not UTF-8 may be the one that makes an attack work, and no replay will see it.
pub(crate) fn mark_lost_bytes(request: &mut Request) {
    let is_lossy = |text: &String| text.contains(char::REPLACEMENT_CHARACTER);
    let parts = [
        (Part::Path, request.path.iter().any(is_lossy)),
        (Part::Query, request.query.iter().any(is_lossy)),
        (
            Part::Headers,
            request
                .headers
                .iter()
                .flatten()
                .any(|(name, value)| is_lossy(name) || is_lossy(value)),
        ),
        (Part::Body, request.body.iter().any(is_lossy)),
    ];
    for (part, _) in parts.into_iter().filter(|(_, is_lossy)| *is_lossy) {
        request.mark(part, Fidelity::Altered);
    }
}

/// The alert in one record, by the connector's field map and the known log formats. `None` if neither finds one.
pub(crate) fn alert_in(record: Fields, reading: &Reading) -> Option<Alert> {
    field_map::read(record, &reading.field_map).map(|alert| identified(alert, record.0))
}

/// Gives an alert that has no id one made from its record.
pub(crate) fn identified(mut alert: Alert, record: &Value) -> Alert {
    if alert.id.is_empty() {
        alert.id = digest_id(&record.to_string());
    }
    alert
}

/// A stable id for a record that has none of its own.
pub(crate) fn digest_id(record: &str) -> String {
    hex::encode(&Sha256::digest(record)[..10])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{notice, receive, refusal};

    #[test]
    fn one_bad_record_refuses_the_body_and_is_named() {
        let message = refusal(
            "generic",
            "{\"id\": 1}\n{\"id\": 2, \"status\": \"hunter2\"}\n{\"id\": 3}",
        );
        assert!(
            message.starts_with("record 2 of 3: ") && !message.contains("hunter2"),
            "{message}"
        );
    }

    #[test]
    fn a_part_that_lost_a_byte_is_replayed_and_cannot_be_cleared() {
        let body =
            b"{\"id\": 1, \"request\": {\"path\": \"/\", \"query\": \"a=\xbf'\", \"headers\": [], \"body\": \"\"}}";
        let all = generic::VENDOR.receive(body, &Reading::default()).unwrap();
        assert_eq!(all[0].alert.missing_parts(), [Part::Query]);
    }

    #[test]
    fn our_own_verdict_is_no_alert_for_any_vendor() {
        for vendor in VENDORS {
            assert!(
                receive(vendor.name, notice().event()).is_empty(),
                "{}",
                vendor.name
            );
        }
        let row =
            json!({"_raw": notice().event().to_string(), "host": "gateway", "sourcetype": "any"});
        assert!(receive("splunk", json!({"sid": "1", "result": row})).is_empty());
        assert!(receive("generic", json!({"alerts": [row]})).is_empty());
    }

    #[test]
    fn request_text_cannot_pass_an_alert_off_as_our_verdict() {
        let event = notice().event();
        let planted = |key: &str, value: Value| {
            let mut record = event.clone();
            record[key] = value;
            record
        };
        for row in [
            planted(
                "_raw",
                json!("unknown format ?product=sentinelsandbox&job_id=1&verdict=x"),
            ),
            planted("url", json!("/p?id=1'--")),
            json!({"_raw": event.to_string(), "url": "/p?id=1'--"}),
            json!({"form_data": event.to_string(), "message": event}),
        ] {
            assert_eq!(
                receive("splunk", json!({"sid": "1", "result": row})).len(),
                1,
                "{row}"
            );
        }
        assert_eq!(
            receive(
                "generic",
                json!({"id": 1, "request": {"body": event.to_string()}})
            )
            .len(),
            1
        );
    }
}
