//! The keys and strings of a JSON document.
//!
//! A strict parser would drop a repeated key, stop at a cut and refuse deep nesting: three places to hide an attack.

use super::decoding::unescaped;
use super::{Field, Kind, MOST_INPUTS, descend};

pub fn looks_like(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[', '"']) && text.contains('"')
}

/// The fields, and whether the document is well formed, so that nothing else in it needs replaying.
pub fn fields(text: &str) -> (Vec<Field>, bool) {
    let mut fields = Vec::new();
    // For each open container: the path to it, and the name that it stands under.
    let mut open: Vec<(String, String)> = Vec::new();
    let (mut path, mut name) = (String::new(), String::new());
    let mut rest = text;
    while let Some(start) = rest
        .find(['{', '[', '}', ']', '"', ','])
        .filter(|_| fields.len() <= MOST_INPUTS)
    {
        let after = &rest[start + 1..];
        rest = match rest.as_bytes()[start] {
            b'"' => {
                let (string, after) = string(after);
                if after.trim_start().starts_with(':') {
                    let parent = open.last().map_or("", |(path, _)| path);
                    fields.push(Field::name(parent, &string));
                    (path, name) = (
                        descend(parent, &format!(".{string}")),
                        string.chars().take(64).collect(),
                    );
                    fields.extend(number(after).map(|number| Field::value(&path, &name, number)));
                } else {
                    fields.push(Field::value(&path, &name, string));
                }
                after
            }
            bracket @ (b'{' | b'[') => {
                if bracket == b'[' {
                    path = descend(&path, "[]");
                }
                open.push((path.clone(), name.clone()));
                after
            }
            closer_or_comma => {
                if closer_or_comma != b',' {
                    open.pop();
                }
                (path, name) = open.last().cloned().unwrap_or_default();
                after
            }
        };
    }
    let is_well_formed = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    // Quoted words in a sentence are not a document's fields.
    if !is_well_formed
        && !fields.iter().any(|field| field.kind == Kind::Name)
        && !text.trim_start().starts_with('[')
    {
        fields.clear();
    }
    (fields, is_well_formed)
}

/// The string that starts here, and what follows its closing quote.
fn string(text: &str) -> (String, &str) {
    let mut escaped = false;
    let end = text.find(|character| {
        let closes = character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    });
    let (literal, after) = end.map_or((text, ""), |end| (&text[..end], &text[end + 1..]));
    (
        serde_json::from_str(&format!("\"{literal}\""))
            .unwrap_or_else(|_| unescaped(literal, true)),
        after,
    )
}

fn number(after_key: &str) -> Option<&str> {
    let value = after_key.trim_start().strip_prefix(':')?.trim_start();
    let end = value
        .find(|c: char| !c.is_ascii_digit() && !"-+.eE".contains(c))
        .unwrap_or(value.len());
    Some(&value[..end]).filter(|number| !number.is_empty())
}
