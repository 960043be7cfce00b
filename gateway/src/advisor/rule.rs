//! A model's YARA rule. The model chooses only a name and literal strings, so it cannot write a rule that matches
//! everything, imports a module or runs for ever.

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
    let escaped = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    let line = |(number, string): (usize, &String)| {
        format!(
            "    $s{number} = \"{}\"\n",
            String::from_iter(string.bytes().map(escaped))
        )
    };
    is_valid.then(|| {
        format!(
            "rule model_{name} {{\n  meta:\n    description = \"model-written\"\n    sample = \"{sha256}\"\n  strings:\n{}  condition:\n    {} of them\n}}\n",
            String::from_iter(strings.iter().enumerate().map(line)),
            at_least.clamp(1, strings.len()),
        )
    })
}
