//! JSON as framing around values.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::policy::pattern::pattern;

/// Whether it is one well-formed JSON document, or several in a row.
pub fn is_framing(text: &str) -> bool {
    let mut documents = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.trim_start().starts_with(['{', '[']) && documents.all(|document| document.is_ok())
}

/// Every key and string of a well-formed document, those under a repeated key included.
pub fn strings(text: &str) -> Option<Vec<String>> {
    if !is_framing(text) {
        return None;
    }
    let literals = pattern!(r#""([^"\\]|\\.)*""#).find_iter(text);
    literals
        .map(|literal| serde_json::from_str(literal.as_str()).ok())
        .collect()
}

/// What a text says if all of it is one JSON string with an escape in it.
pub fn unescaped(text: &str) -> Option<String> {
    if !text.starts_with('"') || !text.contains('\\') {
        return None;
    }
    serde_json::from_str(text).ok()
}
