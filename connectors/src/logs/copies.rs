//! Finds the argument behind a chained rule that names only its own copy of a value.

use percent_encoding::percent_decode_str;
use sentinelsandbox_model::Request;
use serde_json::Value;

use super::hit::RuleHit;

/// The most rules whose copies are looked for in one request, and the longest text to look in.
const MOST_TRACED: usize = 16;
const LONGEST_SEARCHED: usize = 256 << 10;
/// How many letters and digits of a value are compared. Logs cut a copy after a hundred characters.
const COMPARED: usize = 40;
const LONGEST_NAME: usize = 200;

/// Notes each argument that starts as a copy does.
pub fn trace(hits: &mut [RuleHit], request: &Request) {
    let is_untraced = |hit: &&mut RuleHit| !hit.copies.is_empty() && hit.places().next().is_none();
    let mut arguments = None;
    for hit in hits.iter_mut().filter(is_untraced).take(MOST_TRACED) {
        let copies: Vec<_> = hit.copies.iter().map(|copy| start_of(copy)).collect();
        for (name, start) in arguments
            .get_or_insert_with(|| arguments_of(request))
            .iter()
        {
            if !start.is_empty() && copies.contains(start) {
                hit.copied_from.push(format!("ARGS:{name}"));
            }
        }
    }
}

/// What is left of a value's start whichever way a rule has transformed it.
fn start_of(value: &str) -> String {
    let bytes = percent_decode_str(value).filter(u8::is_ascii_alphanumeric);
    bytes
        .take(COMPARED)
        .map(|it| char::from(it.to_ascii_lowercase()))
        .collect()
}

/// Each argument's name as ModSecurity 3 spells it, with the [start](start_of) of its value.
fn arguments_of(request: &Request) -> Vec<(String, String)> {
    let mut arguments = Vec::new();
    for text in [&request.query, &request.body].into_iter().flatten() {
        if text.len() > LONGEST_SEARCHED {
            continue;
        }
        if let Ok(document) = serde_json::from_str(text) {
            add_strings("json".to_owned(), &document, &mut arguments);
        } else {
            let pairs = url::form_urlencoded::parse(text.as_bytes());
            arguments.extend(pairs.map(|(name, value)| (name.into_owned(), start_of(&value))));
        }
    }
    arguments
}

fn add_strings(name: String, value: &Value, arguments: &mut Vec<(String, String)>) {
    match value {
        _ if name.len() > LONGEST_NAME => {}
        Value::String(text) => arguments.push((name, start_of(text))),
        Value::Object(fields) => {
            for (key, value) in fields {
                add_strings(format!("{name}.{key}"), value, arguments);
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                add_strings(format!("{name}.array_{position}"), item, arguments);
            }
        }
        _ => {}
    }
}
