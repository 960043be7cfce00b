//! Finds the alerts in a body. Kibana has no payload of its own, so this reads the templates that people write.

use serde_json::Value;

use super::hit::Hit;
use crate::fields::Fields;
use crate::intake::{self, Reading, Received, Unreadable};
use crate::{documents, logs};

/// Where a rule action or Watcher puts its alerts.
const LISTS: [&str; 6] = [
    "alerts",
    "context.alerts",
    "context.hits",
    "hits.hits",
    "payload.hits.hits",
    "ctx.payload.hits.hits",
];
/// How many strings and arrays a template may have wrapped round an alert.
const DEEPEST_WRAPPING: u8 = 4;
const TEMPLATE_ADVICE: &str = r#"the action's body must hold "alerts":{{{context.alerts.asJSON}}}"#;

pub fn recognises(document: &Value) -> bool {
    let holds_hits = |list: &Value| match list {
        Value::String(text) => text.contains(r#""_index""#),
        Value::Array(elements) => elements.iter().any(Hit::is_one),
        element => Hit::is_one(element),
    };
    Hit::is_one(document) || list_in(document).is_some_and(holds_hits)
}

pub fn read(document: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let rule_space = Fields(document).first(&["space_id", "spaceId", "rule.spaceId"]);
    let read_hit = |hit: &Value| Hit::new(hit).received(reading, rule_space.as_deref());
    unwrapped(
        list_in(document).unwrap_or(document),
        DEEPEST_WRAPPING,
        &read_hit,
    )
}

pub fn no_alert() -> Unreadable {
    Unreadable(format!(
        "found no Elastic alert: {TEMPLATE_ADVICE}, which only a rule's run fills in"
    ))
}

/// A request can plant fields in an alert or a log record, so neither is searched for more alerts.
fn list_in(document: &Value) -> Option<&Value> {
    let list = LISTS.iter().find_map(|list| Fields(document).get(list))?;
    (!Hit::is_one(document) && logs::from_fields(Fields(document)).is_none()).then_some(list)
}

fn unwrapped(
    value: &Value,
    wrappings_left: u8,
    read_hit: &dyn Fn(&Value) -> Result<Vec<Received>, Unreadable>,
) -> Result<Vec<Received>, Unreadable> {
    let each = |inner: &[Value]| {
        intake::each("alert", inner, |value| {
            unwrapped(value, wrappings_left - 1, read_hit)
        })
    };
    match value {
        Value::Object(_) => read_hit(value),
        Value::Array(elements) if wrappings_left > 0 => each(elements),
        // In quotes, Mustache prints the alerts with commas between them, or with nothing.
        Value::String(text) if wrappings_left > 0 && !text.trim().is_empty() => {
            each(&documents::split(text).map_err(|_| {
                Unreadable(format!(
                    "the alerts are a text that is cut or not JSON: {TEMPLATE_ADVICE}"
                ))
            })?)
        }
        _ => Err(no_alert()),
    }
}
