//! The `template` destination: an admin's own JSON, such as a ticket system takes.
//!
//! Values are put into the parsed document, once. So none can add a key or become a placeholder.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::message::Message;
use super::poster::{Layout, Poster, test_notice};
use crate::delivery::{Destination, DestinationKind};
use crate::record::pattern;

pub const KIND: DestinationKind = DestinationKind {
    name: "template",
    main_settings: &["url"],
    build,
};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*(?<key>[^{}]*?)\s*\}\}"));
/// The keys that only some events have.
const OPTIONAL_KEYS: [&str; 9] = [
    "twin",
    "twin_result",
    "twin_reason",
    "twin_summary",
    "twin_class",
    "twin_image",
    "twin_limitation",
    "overruled_by",
    "original_verdict",
];

struct Template(Value);

fn build(mut settings: Value) -> Result<Box<dyn Destination>, String> {
    let body = settings.as_object_mut().and_then(|it| it.remove("body"));
    let Some(body @ (Value::Object(_) | Value::Array(_))) = body else {
        return Err(r#"`body` must be JSON to post, such as {"summary": "{{title}}"}"#.to_owned());
    };
    let notices = [test_notice()];
    let known = Message::of(&notices).map_or(Value::Null, |message| values(&message, 1));
    let mut unknown = None;
    fill(&body, &mut |key| {
        if known.get(key).is_none() && !OPTIONAL_KEYS.contains(&key) {
            unknown = Some(key.to_owned());
        }
        Value::Null
    });
    match unknown {
        Some(key) => Err(format!(
            "`body` asks for {key:?}, which is not `title`, `text`, `count` or a key of an event"
        )),
        None => Poster::build(settings, Template(body)),
    }
}

impl Layout for Template {
    const SERVICE: &str = "The template's receiver";

    fn body(&self, message: &Message, verdicts: usize) -> Value {
        let values = values(message, verdicts);
        fill(&self.0, &mut |key| values[key].clone())
    }
}

/// What a template can ask for: the message, and the event of its most pressing verdict.
fn values(message: &Message, verdicts: usize) -> Value {
    let mut paragraphs = message.paragraphs.clone();
    paragraphs.extend(message.lead.link().map(str::to_owned));
    paragraphs.push(message.small_print.clone());
    let mut values = message.lead.event();
    values["title"] = json!(message.title);
    values["text"] = json!(paragraphs.join("\n\n"));
    values["count"] = json!(verdicts);
    values
}

/// The template with its placeholders filled. One that is a whole string keeps its value's type.
fn fill(template: &Value, value_of: &mut dyn FnMut(&str) -> Value) -> Value {
    match template {
        Value::String(text) => match PLACEHOLDER.captures(text) {
            Some(only) if only[0] == *text => value_of(&only["key"]),
            _ => {
                json!(PLACEHOLDER.replace_all(text, |it: &Captures| as_text(&value_of(&it["key"]))))
            }
        },
        Value::Array(items) => items.iter().map(|item| fill(item, value_of)).collect(),
        Value::Object(fields) => {
            let filled = |(name, value): (&String, _)| (name.clone(), fill(value, value_of));
            fields.iter().map(filled).collect()
        }
        other => other.clone(),
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(as_text)).join(", "),
        other => other.to_string(),
    }
}
