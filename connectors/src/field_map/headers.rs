//! Reads a mapped field of headers, whose shape is not known ahead.

use serde_json::Value;

use crate::fields::Fields;
use crate::logs;

/// Takes an object, pairs, `name` and `value` objects, lines, or any of them as JSON text. Says if all was understood.
pub fn collect_headers(logged: &Value, headers: &mut Vec<(String, String)>) -> bool {
    match logged {
        // Only under this key does the parser keep a name that repeats.
        Value::String(text) => {
            match logs::parse_json(format!(r#"{{"headers": {text}}}"#).as_bytes()) {
                Ok(Value::Object(parsed))
                    if parsed.len() == 1 && text.trim_start().starts_with(['{', '[']) =>
                {
                    parsed.values().all(|inner| collect_headers(inner, headers))
                }
                _ => collect_lines(text, headers),
            }
        }
        Value::Object(object) => {
            object
                .iter()
                .filter(|(name, values)| !collect_values(name, values, headers))
                .count()
                == 0
        }
        Value::Array(entries) => {
            entries
                .iter()
                .filter(|entry| !collect_entry(entry, headers))
                .count()
                == 0
        }
        _ => false,
    }
}

fn collect_entry(entry: &Value, headers: &mut Vec<(String, String)>) -> bool {
    let named = Fields(entry).get("name").zip(Fields(entry).get("value"));
    let pair = match entry.as_array().map(Vec::as_slice) {
        Some([name, value]) => Some((name, value)),
        _ => named.filter(|_| entry.as_object().is_some_and(|object| object.len() == 2)),
    };
    match (pair, entry) {
        (Some((Value::String(name), value)), _) => collect_values(name, value, headers),
        (_, Value::String(lines)) => collect_lines(lines, headers),
        _ => collect_headers(entry, headers),
    }
}

fn collect_values(name: &str, values: &Value, headers: &mut Vec<(String, String)>) -> bool {
    let values = values
        .as_array()
        .map_or(std::slice::from_ref(values), Vec::as_slice);
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    headers.extend(values.iter().map(|value| (name.to_owned(), text(value))));
    values
        .iter()
        .all(|value| value.is_string() || value.is_number())
}

fn collect_lines(text: &str, headers: &mut Vec<(String, String)>) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let mut is_understood = true;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let header = line.split_once(':').filter(|(name, _)| is_name(name));
        is_understood &= header.is_some();
        let (name, value) = header.unwrap_or(("unnamed", line));
        headers.push((name.to_owned(), value.trim_start().to_owned()));
    }
    is_understood
}
