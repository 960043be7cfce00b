//! The one alert schema. An [`Alert`] is the raw view: it prints only its size, and goes only to a sandbox.

mod coverage;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::validation::{self, Invalid};

/// The alert schema, as JSON Schema.
pub const ALERT_SCHEMA: &str = include_str!("schema.json");

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Alert {
    #[serde(deserialize_with = "text_or_number")]
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_ip: Option<String>,
    /// Whether the WAF stopped the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<bool>,
    /// The response's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(deserialize_with = "or_default")]
    pub rule: Rule,
    pub request: Option<Request>,
}

/// What the WAF said.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rule {
    #[serde(
        skip_serializing_if = "String::is_empty",
        deserialize_with = "text_or_number"
    )]
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The classes of other rules that the request tripped. One that has no fixture keeps it from being cleared.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "one_or_many"
    )]
    pub other_classes: Vec<String>,
    /// The parts that it matched. Empty if the log does not say.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "one_or_many"
    )]
    pub matched: Vec<String>,
    /// Pieces of the request that it quoted, by name. They are replayed, but cannot clear an alert.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub fragments: Vec<(String, String)>,
}

/// The flagged request. `None` was not logged; an empty value is known to be empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Request {
    pub method: Option<String>,
    pub path: Option<String>,
    pub query: Option<String>,
    pub headers: Option<Vec<(String, String)>>,
    pub body: Option<String>,
    /// How a logged part differs from the wire. One that is not named is exact.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        deserialize_with = "or_default"
    )]
    pub fidelity: BTreeMap<Part, Fidelity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Path,
    Query,
    Headers,
    Body,
}

/// How faithfully a part was logged, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fidelity {
    Exact,
    /// Whole, but with its percent-encoding undone.
    Decoded,
    /// Only some of the headers, each of them whole.
    Partial,
    Cut,
    Redacted,
    /// Something on the way may have changed it.
    Altered,
    Absent,
}

impl Alert {
    /// Validates a document against [`ALERT_SCHEMA`], and reads it.
    pub fn from_json(document: Value) -> Result<Self, Invalid> {
        static VALIDATOR: LazyLock<jsonschema::Validator> =
            LazyLock::new(|| validation::validator(ALERT_SCHEMA));
        validation::read(&VALIDATOR, document)
    }

    /// The bytes of request text that it holds.
    pub fn size(&self) -> usize {
        let pairs = |pairs: &[(String, String)]| {
            pairs
                .iter()
                .map(|(name, value)| name.len() + value.len())
                .sum::<usize>()
        };
        let request = self.request.as_ref().map_or(0, |request| {
            let texts = [
                &request.method,
                &request.path,
                &request.query,
                &request.body,
            ];
            texts.into_iter().flatten().map(String::len).sum::<usize>()
                + pairs(request.headers.as_deref().unwrap_or_default())
        });
        request + pairs(&self.rule.fragments)
    }
}

impl fmt::Debug for Alert {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Alert({} bytes)", self.size())
    }
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Path, Self::Query, Self::Headers, Self::Body];

    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Headers => "headers",
            Self::Body => "body",
        }
    }
}

impl Request {
    /// The values of every header with this name, in any case.
    pub fn header_values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.headers
            .iter()
            .flatten()
            .filter(move |(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Lowers a part's fidelity. It never rises again.
    pub fn mark(&mut self, part: Part, fidelity: Fidelity) {
        let known = self.fidelity.entry(part).or_insert(fidelity);
        *known = fidelity.max(*known);
    }

    /// The name that the request addressed, if it gave exactly one.
    pub(crate) fn host(&self) -> Option<String> {
        let mut values = self.header_values("host");
        let host = values.next().filter(|_| values.next().is_none())?.trim();
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        is_name.then(|| name.to_lowercase())
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Null => String::new(),
        number => number.to_string(),
    })
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => or_default(many).map_err(serde::de::Error::custom),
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
