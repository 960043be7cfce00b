//! An alert as it arrived: what the WAF said, and the request that it flagged.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use sentinelsandbox_protocol::classes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fired::FiredRule;
use super::lenient;
use super::request::Request;
use crate::location::Location;
use crate::validation::{Invalid, Schema};

/// The alert schema, as JSON Schema.
pub const ALERT_SCHEMA: &str = include_str!("schema.json");

/// The raw view of an alert. It may hold secrets, so it prints only its size, and its request goes
/// only to a sandbox.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Alert {
    /// The sender's name for this alert.
    #[serde(deserialize_with = "lenient::text_or_number")]
    pub id: String,
    /// When the request was made, as the log gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The client's address, as the log gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_ip: Option<String>,
    /// Whether the WAF stopped the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<bool>,
    /// The response's status.
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "lenient::whole_number"
    )]
    pub status: Option<u16>,
    /// What the WAF said.
    #[serde(deserialize_with = "lenient::or_default")]
    pub rule: Rule,
    /// The flagged request, if any of it was logged.
    pub request: Option<Request>,
}

/// What the WAF said about a request. Where several rules fired, it sums them up.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rule {
    /// The WAF's id for the rule. It is empty if the log gives none.
    #[serde(
        skip_serializing_if = "String::is_empty",
        deserialize_with = "lenient::text_or_number"
    )]
    pub id: String,
    /// The rule's name or message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The class of attack that the rule looks for, such as `sqli`. It is only a hint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The classes of other rules that the request tripped. One that has no fixture keeps the alert
    /// from being cleared.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::one_or_many"
    )]
    pub other_classes: Vec<String>,
    /// The places that it matched, such as `query` or `ARGS:q`. Empty if the log does not say.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::one_or_many"
    )]
    pub matched: Vec<String>,
    /// Pieces of the request that it quoted, each after its place. They are replayed, but cannot
    /// clear an alert.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::or_default"
    )]
    pub fragments: Vec<(String, String)>,
    /// Each rule that fired. It is empty if the fields above say all that is known.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::or_default"
    )]
    pub fired: Vec<FiredRule>,
}

impl Alert {
    /// Validates a document against [`ALERT_SCHEMA`], and reads it.
    pub fn from_json(document: Value) -> Result<Self, Invalid> {
        read_alert(&document)
    }

    /// How many bytes of request it holds.
    ///
    /// A part that is kept as text and as bytes counts once, so keeping its bytes crosses no limit.
    pub fn size(&self) -> usize {
        let mut size = self.request.as_ref().map_or(0, Request::size);
        for (place, text) in &self.rule.fragments {
            size += place.len() + text.len();
        }
        size
    }
}

/// Does what [`Alert::from_json`] does, with no copy of a document that its caller keeps.
pub fn read_alert(document: &Value) -> Result<Alert, Invalid> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::built_in(ALERT_SCHEMA));
    let mut alert: Alert = SCHEMA.read(document)?;
    alert.rule.count_fired_classes();
    Ok(alert)
}

impl fmt::Debug for Alert {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Alert({} bytes)", self.size())
    }
}

impl Rule {
    /// Adds the classes that only `fired` names to the others, since every label may raise a doubt.
    fn count_fired_classes(&mut self) {
        let mut known: HashSet<String> = self.other_classes.iter().cloned().collect();
        known.extend(self.class.clone());
        for class in self.fired.iter().filter_map(|rule| rule.class.as_ref()) {
            if classes::is_attack(&class.to_lowercase()) && known.insert(class.clone()) {
                self.other_classes.push(class.clone());
            }
        }
    }

    /// The places that it matched.
    pub(crate) fn locations(&self) -> impl Iterator<Item = Location<'_>> {
        self.matched.iter().map(Location::parse)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_invalid_alert_is_told_every_bad_place_and_no_value() {
        let error = Alert::from_json(
            json!({"id": "a", "status": "hunter2", "request": {"url": "/", "headers": [["a"]]}}),
        );
        let message = error.unwrap_err().to_string();
        assert!(
            ["/status", "/request/headers/0", "'url'"]
                .iter()
                .all(|place| message.contains(place)),
            "{message}"
        );
        assert!(!message.contains("hunter2"));
    }

    #[test]
    fn an_alert_survives_its_own_schema() {
        let document = json!({"id": 7, "rule": {"id": 942100, "matched": "query"}, "request": {"query": "", "fidelity": {"query": "cut"}}});
        let alert = Alert::from_json(document).unwrap();
        assert_eq!((alert.id.as_str(), alert.rule.id.as_str()), ("7", "942100"));
        assert_eq!(
            Alert::from_json(serde_json::to_value(&alert).unwrap()).unwrap(),
            alert
        );
    }
}
