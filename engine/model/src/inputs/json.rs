//! The keys, strings and numbers of a JSON document.
//!
//! A strict parser would drop a repeated key, stop at a cut and refuse deep nesting. Each of those
//! is a place to hide an attack, so this scanner takes whatever it finds.

use serde::de::IgnoredAny;

use super::encodings::without_any_escapes;
use super::field::{Field, InputKind, MOST_INPUTS, cut_short, descend};
use super::spellings::may_be_decimal_codes;
use super::text::Source;

/// The length beyond which the key that a value stands under is cut.
pub const LONGEST_NAME: usize = 64;

/// Where in the document a value stands.
#[derive(Clone, Default)]
struct Position {
    path: String,
    /// The nearest key above it.
    name: String,
}

/// Whether the text starts as JSON does and holds a string.
pub fn looks_like(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[', '"']) && text.contains('"')
}

/// The fields, and whether the document is well formed, so that nothing else in it needs replaying.
pub fn fields(text: &str, source: &Source) -> (Vec<Field>, bool) {
    let fields = scan(text, source);
    let is_well_formed = serde_json::from_str::<IgnoredAny>(text).is_ok();
    let has_keys = fields.iter().any(|field| field.kind == InputKind::Name);
    // Quoted words in a sentence are not a document's fields.
    if !is_well_formed && !has_keys && !text.trim_start().starts_with('[') {
        return (Vec::new(), false);
    }
    (fields, is_well_formed)
}

fn scan(text: &str, source: &Source) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut open_containers: Vec<Position> = Vec::new();
    let mut here = Position::default();
    let mut rest = text;
    while fields.len() <= MOST_INPUTS
        && let Some(at) = rest.find(['{', '[', '}', ']', '"', ','])
    {
        let mark = rest.as_bytes()[at];
        rest = &rest[at + 1..];
        match mark {
            b'{' => open_containers.push(here.clone()),
            b'[' => {
                here.path = descend(&here.path, "[]");
                open_containers.push(here.clone());
            }
            b'}' | b']' => {
                open_containers.pop();
                here = open_containers.last().cloned().unwrap_or_default();
            }
            b',' => here = open_containers.last().cloned().unwrap_or_default(),
            _quote => {
                let (literal, after) = split_string(rest);
                rest = after;
                let string = source.unescaped(literal, unescape);
                let Some(after_colon) = rest.trim_start().strip_prefix(':') else {
                    fields.push(Field::value(&here.path, &here.name, string));
                    continue;
                };
                let parent = open_containers.last().map_or("", |open| &open.path);
                here = Position {
                    path: descend(parent, &format!(".{}", string.text)),
                    name: string.text.chars().take(LONGEST_NAME).collect(),
                };
                fields.push(Field::name(parent, string));
                let number = leading_number(after_colon.trim_start());
                if !number.is_empty() {
                    fields.push(Field::value(&here.path, &here.name, number.into()));
                }
            }
        }
        if open_containers.len() > MOST_INPUTS {
            cut_short(&mut fields);
        } else if matches!(mark, b'[' | b',') {
            add_element(mark == b'[', rest.trim_start(), &here, &mut fields);
        }
    }
    fields
}

/// Adds the element of an array that the text starts with, if that is a number.
fn add_element(is_first: bool, text: &str, here: &Position, fields: &mut Vec<Field>) {
    let number = leading_number(text);
    if number.is_empty() {
        return;
    }
    let field = |text: &str| Field::value(&here.path, &here.name, text.into());
    fields.push(field(number));
    // A list of numbers may be the characters of a text.
    if is_first {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != ',' && !c.is_whitespace());
        let list = text[..end.unwrap_or(text.len())].replace(char::is_whitespace, "");
        if may_be_decimal_codes(&list) {
            fields.push(field(&list).overlapping());
        }
    }
}

/// Splits text that follows an opening quote at the closing one. A cut string runs to the end.
fn split_string(text: &str) -> (&str, &str) {
    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            return (&text[..at], &text[at + 1..]);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    (text, "")
}

/// A string's value: by JSON's rules if it follows them, and otherwise as a lax parser reads it.
pub fn unescape(literal: &str) -> String {
    serde_json::from_str(&format!("\"{literal}\"")).unwrap_or_else(|_| without_any_escapes(literal))
}

fn leading_number(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_digit() && !"-+.eE".contains(c));
    &text[..end.unwrap_or(text.len())]
}
