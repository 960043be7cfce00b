//! JSON as loggers write it: with repeated header names, stray bytes and halves of surrogate pairs.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::pattern;
use crate::fields::Fields;

/// Parses one document. A name that repeats under `headers` keeps all its values, as an array.
pub(crate) fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    let parse = |text: &str| {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let document = Keeping { repeats: false }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| document)
    };
    let text = String::from_utf8_lossy(bytes);
    parse(&text).or_else(|_| parse(&without_lone_surrogates(&text)))
}

/// A field that holds JSON, either as it is or as text, which is how tables hold it.
pub(crate) fn embedded(record: Fields, names: &[&str]) -> Value {
    let read = |name: &&str| match record.get(name)? {
        Value::String(text) => parse_json(text.as_bytes()).ok(),
        value => Some(value.clone()),
    };
    names.iter().find_map(read).unwrap_or_default()
}

/// The elements of an array, or nothing.
pub(crate) fn elements(array: &Value) -> impl Iterator<Item = Fields<'_>> {
    array.as_array().into_iter().flatten().map(Fields)
}

fn without_lone_surrogates(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
    });
    let mend = |found: &Captures| {
        if found.get(1).is_some() {
            r"\ufffd"
        } else {
            &found[0]
        }
        .to_owned()
    };
    ESCAPE.replace_all(text, mend).into_owned()
}

#[derive(Clone, Copy)]
struct Keeping {
    repeats: bool,
}

impl<'de> DeserializeSeed<'de> for Keeping {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Keeping {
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
        let next = || items.next_element_seed(Self { repeats: false }).transpose();
        std::iter::from_fn(next).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = entries.next_value_seed(Self {
                repeats: key.eq_ignore_ascii_case("headers"),
            })?;
            match object.entry(key) {
                Entry::Occupied(known) if self.repeats => match known.into_mut() {
                    Value::Array(values) => values.push(value),
                    first => *first = Value::Array(vec![first.take(), value]),
                },
                entry => *entry.or_insert(Value::Null) = value,
            }
        }
        Ok(Value::Object(object))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn repeated_headers_and_broken_text_are_kept() {
        let document = parse_json(
            b"{\"headers\":{\"a\":\"1\",\"a\":\"2\",\"a\":\"3\"},\"b\":\"\xff\\ud800\\\\ud800\"}",
        );
        assert_eq!(
            document.unwrap(),
            json!({"headers": {"a": ["1", "2", "3"]}, "b": "\u{fffd}\u{fffd}\\ud800"})
        );
    }
}
