//! The parts of an alert that a field map may name.

use std::collections::BTreeMap;

use crate::record::Unreadable;

/// Each part of an alert, and the dotted name of the field that holds it.
pub type FieldMap = BTreeMap<String, String>;

/// The parts that describe the alert and its rule.
const DESCRIPTIONS: [&str; 9] = [
    "id",
    "time",
    "source_ip",
    "blocked",
    "status",
    "rule_id",
    "rule_name",
    "class",
    "matched",
];
/// The parts that give the request. `log` is a whole record in a known format.
const REQUEST_PARTS: [&str; 7] = ["log", "method", "url", "path", "query", "headers", "body"];
/// The parts that are one header each, with the header's name.
pub const SINGLE_HEADERS: [(&str, &str); 6] = [
    ("host", "Host"),
    ("user_agent", "User-Agent"),
    ("referer", "Referer"),
    ("cookie", "Cookie"),
    ("content_type", "Content-Type"),
    ("content_length", "Content-Length"),
];

/// Checks a map, and reports all of its problems at once.
pub fn validate(map: &FieldMap) -> Result<(), Unreadable> {
    let header_parts = SINGLE_HEADERS.map(|(part, _)| part);
    let parts = [&DESCRIPTIONS[..], &REQUEST_PARTS, &header_parts].concat();
    let mut problems = Vec::new();
    for (part, field) in map {
        if !parts.contains(&part.as_str()) {
            problems.push(format!("`{part}` is not a part of an alert"));
        } else if field.trim().is_empty() {
            problems.push(format!("`{part}` names no field"));
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    Err(Unreadable(format!(
        "field_map: {}. The parts are: {}",
        problems.join("; "),
        parts.join(", ")
    )))
}
