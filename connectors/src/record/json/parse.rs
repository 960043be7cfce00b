//! Parses JSON as loggers write it: with repeated header names, and halves of surrogate pairs.

use std::sync::LazyLock;
use std::{fmt, slice};

use regex::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::size::{MOST_VALUES, has_too_many_values};
use crate::record::{JsonFields, pattern};

/// Parses one document. A name that repeats under `headers` keeps all its values, as an array.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    if has_too_many_values(text) {
        let problem = format!("one document has over {MOST_VALUES} values");
        return Err(serde::de::Error::custom(problem));
    }
    parse_strictly(text).or_else(|_| parse_strictly(&without_lone_surrogates(text)))
}

fn parse_strictly(text: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let document = RepeatedKeys::KeepLast.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(document)
}

/// The first of these fields that holds JSON, or null. Tables hold JSON as text, which is parsed.
pub fn embedded(record: JsonFields, names: &[&str]) -> Value {
    for name in names {
        match record.get(name) {
            Some(Value::String(text)) => {
                if let Ok(parsed) = parse(text) {
                    return parsed;
                }
            }
            Some(value) => return value.clone(),
            None => {}
        }
    }
    Value::Null
}

/// The elements of an array, or nothing if the value is not one.
pub fn elements(array: &Value) -> impl Iterator<Item = JsonFields<'_>> {
    array.as_array().into_iter().flatten().map(JsonFields)
}

/// The elements of an array, or else the value by itself.
pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        single => slice::from_ref(single),
    }
}

/// The text with U+FFFD for each escape that is half of a surrogate pair.
fn without_lone_surrogates(text: &str) -> String {
    /// An escaped backslash and a whole pair are matched only so that they are stepped over.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\\\\",
            r"|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}",
            r"|(?<lone>\\ud[89a-f][0-9a-f]{2})",
        ))
    });
    let mended = |escape: &Captures| match escape.name("lone") {
        Some(_) => r"\ufffd".to_owned(),
        None => escape[0].to_owned(),
    };
    ESCAPE.replace_all(text, mended).into_owned()
}

/// Builds a value, and says what becomes of a key that repeats if the value is an object.
#[derive(Clone, Copy, PartialEq)]
enum RepeatedKeys {
    KeepLast,
    KeepAll,
}

impl<'de> DeserializeSeed<'de> for RepeatedKeys {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for RepeatedKeys {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = items.next_element_seed(Self::KeepLast)? {
            elements.push(element);
        }
        Ok(Value::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let inner = if key.eq_ignore_ascii_case("headers") {
                Self::KeepAll
            } else {
                Self::KeepLast
            };
            let value = entries.next_value_seed(inner)?;
            if self == Self::KeepAll
                && let Some(known) = object.get_mut(&key)
            {
                append(known, value);
            } else {
                object.insert(key, value);
            }
        }
        Ok(Value::Object(object))
    }
}

/// Adds one more value to a key's, which become an array if they are not one.
fn append(known: &mut Value, value: Value) {
    match known {
        Value::Array(values) => values.push(value),
        first => *first = Value::Array(vec![first.take(), value]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::Decoder;

    #[test]
    fn repeated_headers_and_broken_text_are_kept() {
        let text = Decoder::Lossy.text(
            b"{\"headers\":{\"a\":\"1\",\"a\":\"2\",\"a\":\"3\"},\"b\":\"\xff\\ud800\\\\ud800\"}",
        );
        assert_eq!(
            parse(&text).unwrap(),
            json!({"headers": {"a": ["1", "2", "3"]}, "b": "\u{fffd}\u{fffd}\\ud800"})
        );
    }
}
