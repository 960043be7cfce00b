//! A model's YARA rule. The model chooses only a name and literal strings, so it cannot write a
//! rule that matches everything, imports a module or runs for ever.

use serde::Deserialize;
use serde_json::{Value, json};

const MOST_STRINGS: usize = 6;
const STRING_BYTES: std::ops::RangeInclusive<usize> = 6..=200;
const NAME_LENGTH: std::ops::RangeInclusive<usize> = 3..=40;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    name: String,
    strings: Vec<String>,
    at_least: usize,
}

/// The JSON Schema of a draft.
pub fn schema() -> Value {
    let string = json!({"type": "string", "minLength": STRING_BYTES.start(), "maxLength": STRING_BYTES.end()});
    json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "pattern": format!("^[a-z0-9_]{{{},{}}}$", NAME_LENGTH.start(), NAME_LENGTH.end())},
            "strings": {"type": "array", "items": string, "minItems": 1, "maxItems": MOST_STRINGS},
            "at_least": {"type": "integer", "enum": Vec::from_iter(1..=MOST_STRINGS)},
        },
        "required": ["name", "strings", "at_least"],
        "additionalProperties": false,
    })
}

/// The rule's text, if the reply is a draft of one.
pub fn written(reply: Value, sha256: &str) -> Option<String> {
    let Draft {
        name,
        strings,
        at_least,
    } = serde_json::from_value(reply).ok()?;
    let is_valid = NAME_LENGTH.contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && (1..=MOST_STRINGS).contains(&strings.len())
        && strings
            .iter()
            .all(|string| STRING_BYTES.contains(&string.len()));
    if !is_valid {
        return None;
    }
    let mut lines = String::new();
    for (number, string) in strings.iter().enumerate() {
        lines += &format!("    $s{number} = \"{}\"\n", escaped(string));
    }
    let at_least = at_least.clamp(1, strings.len());
    Some(format!(
        "rule model_{name} {{\n  meta:\n    description = \"model-written\"\n    sample = \"{sha256}\"\n  strings:\n{lines}  condition:\n    {at_least} of them\n}}\n"
    ))
}

/// Text for a YARA string, with every byte that could end it or is not printable written in hex.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        let is_plain = (b' '..=b'~').contains(&byte) && byte != b'"' && byte != b'\\';
        if is_plain {
            escaped.push(char::from(byte));
        } else {
            escaped += &format!("\\x{byte:02x}");
        }
    }
    escaped
}
