//! Finds the alerts in a body.
//!
//! Kibana has no payload of its own, so this reads the templates that people write.

use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::hit::SearchHit;
use crate::intake::{Intake, Received, Unreadable, read_each, unless_echo};
use crate::logs;
use crate::record::limits::shared;
use crate::record::{Decoder, JsonFields, json};

/// The fields in which a rule action or Watcher puts its alerts.
const LISTS: [&str; 6] = [
    "alerts",
    "context.alerts",
    "context.hits",
    "hits.hits",
    "payload.hits.hits",
    "ctx.payload.hits.hits",
];
/// How many strings and arrays a template may have wrapped round an alert.
const MAX_WRAPPING: u8 = 4;
const TEMPLATE_ADVICE: &str = r#"the action's body must hold "alerts":{{{context.alerts.asJSON}}}"#;

/// Whether a document is a search hit, or lists some.
pub fn recognises(document: &Value) -> bool {
    if SearchHit::is_one(document) {
        return true;
    }
    match list_in(document) {
        Some(Value::String(text)) => text.contains(r#""_index""#),
        Some(list) => json::one_or_many(list).iter().any(SearchHit::is_one),
        None => false,
    }
}

/// An alert for each hit in a document.
pub fn read(document: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    let rule_space = JsonFields(document).first(&["space_id", "spaceId", "rule.spaceId"]);
    let envelope = Envelope {
        intake,
        rule_space: rule_space.as_deref().map(shared),
    };
    envelope.read_wrapped(list_in(document).unwrap_or(document), 0)
}

/// The field that lists a document's alerts.
///
/// A request can plant fields in an alert or a log record, so neither is searched for more alerts.
fn list_in(document: &Value) -> Option<&Value> {
    let fields = JsonFields(document);
    let list = LISTS.iter().find_map(|name| fields.get(name))?;
    if SearchHit::is_one(document) || logs::from_fields(fields, Decoder::Lossy).is_some() {
        return None;
    }
    Some(list)
}

/// What the hits of one document share.
struct Envelope<'a> {
    intake: Intake<'a>,
    /// The Kibana space of the rule that sent them, if the template says.
    rule_space: Option<String>,
}

impl Envelope<'_> {
    /// Reads a value that lies inside `depth` strings and arrays.
    fn read_wrapped(&self, value: &Value, depth: u8) -> Result<Vec<Received>, Unreadable> {
        let read_inner = |inner: &Value| self.read_wrapped(inner, depth + 1);
        match value {
            Value::Object(_) => self.read_hit(&SearchHit::new(value)),
            _ if depth >= MAX_WRAPPING => Err(no_alert()),
            Value::Array(elements) => read_each("alert", elements, read_inner),
            // In quotes, Mustache prints the alerts with commas between them, or with nothing.
            Value::String(text) if !text.trim().is_empty() => match json::split(text) {
                Ok(documents) => read_each("alert", &documents, read_inner),
                Err(problem) if problem.is_too_much() => Err(problem),
                Err(_) => Err(Unreadable(format!(
                    "the alerts are a text that is cut or not JSON: {TEMPLATE_ADVICE}"
                ))),
            },
            _ => Err(no_alert()),
        }
    }

    /// A hit's one alert, or none if it was raised on our own verdict.
    fn read_hit(&self, hit: &SearchHit) -> Result<Vec<Received>, Unreadable> {
        let id = hit.id();
        let found = match self.intake.alert_in(hit.source) {
            Some(alert) => Ok(vec![alert.into()]),
            // One odd hit must not cost the others their verdicts, so it counts as having no
            // request.
            None if id.is_some() => Ok(vec![Alert::default().into()]),
            None => Err(no_alert()),
        };
        let mut all = unless_echo(hit.source, found)?;
        for Received { alert, origin } in &mut all {
            hit.describe(alert);
            if let Some(id) = &id {
                alert.id.clone_from(id);
                *origin = hit.origin(id, self.rule_space.clone());
            }
        }
        Ok(all)
    }
}

fn no_alert() -> Unreadable {
    Unreadable(format!(
        "found no Elastic alert: {TEMPLATE_ADVICE}, which only a rule's run fills in"
    ))
}
