//! Looks up the fields of a JSON value, however its sender nested, dotted or cased them.

use serde_json::Value;

/// A JSON value, seen as fields that are named by dotted paths.
#[derive(Clone, Copy)]
pub struct JsonFields<'a>(pub &'a Value);

impl<'a> JsonFields<'a> {
    /// The value at a dotted path, whether its keys are nested, flat or a mix, in any case.
    ///
    /// A null counts as absent.
    pub fn get(self, path: &str) -> Option<&'a Value> {
        let value = self.under_one_key(path).or_else(|| self.nested(path))?;
        if value.is_null() { None } else { Some(value) }
    }

    /// The value whose key is the whole path. A key in the same case is preferred.
    fn under_one_key(self, path: &str) -> Option<&'a Value> {
        let object = self.0.as_object()?;
        if let Some(value) = object.get(path) {
            return Some(value);
        }
        let (_, value) = object
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(path))?;
        Some(value)
    }

    /// The value inside an object whose key is the start of the path.
    fn nested(self, path: &str) -> Option<&'a Value> {
        for (key, inner) in self.0.as_object()? {
            if let Some((head, rest)) = path.split_at_checked(key.len())
                && let Some(rest) = rest.strip_prefix('.')
                && head.eq_ignore_ascii_case(key)
                && let Some(value) = JsonFields(inner).get(rest)
            {
                return Some(value);
            }
        }
        None
    }

    /// Whether the field is there, and is not null.
    pub fn has(self, path: &str) -> bool {
        self.get(path).is_some()
    }

    /// Whether any of these fields is there.
    pub fn has_any(self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    /// Whether the field's one value is this text.
    pub fn is(self, path: &str, expected: &str) -> bool {
        self.text(path).as_deref() == Some(expected)
    }

    /// One value as text, which may be empty. An array counts only if it has one element.
    pub fn text(self, path: &str) -> Option<String> {
        only(self.texts(path))
    }

    /// The text of the first of these fields that holds one value that is not empty.
    pub fn first(self, paths: &[&str]) -> Option<String> {
        paths
            .iter()
            .filter_map(|path| self.text(path))
            .find(|text| !text.is_empty())
    }

    /// Every value of a field that may hold one or several.
    pub fn texts(self, path: &str) -> Vec<String> {
        match self.get(path) {
            Some(Value::Array(values)) => values.iter().filter_map(scalar_text).collect(),
            Some(value) => Vec::from_iter(scalar_text(value)),
            None => Vec::new(),
        }
    }

    /// The elements of an array, or nothing if the field is not one.
    pub fn list(self, path: &str) -> impl Iterator<Item = JsonFields<'a>> + use<'a> {
        let elements: &[Value] = match self.get(path) {
            Some(Value::Array(elements)) => elements,
            _ => &[],
        };
        elements.iter().map(JsonFields)
    }
}

fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// The one value in a list, or `None` if it holds none or several.
pub fn only(mut values: Vec<String>) -> Option<String> {
    if values.len() == 1 {
        values.pop()
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nested_dotted_and_mixed_keys_read_alike() {
        for record in [
            json!({"a": {"b": {"c": 1}}}),
            json!({"A.b.C": ["1"]}),
            json!({"a": {"x": 2}, "a.b": {"c": "1"}}),
        ] {
            assert_eq!(JsonFields(&record).text("a.b.c").as_deref(), Some("1"));
        }
        assert_eq!(JsonFields(&json!({"a": ["1", "2"]})).text("a"), None);
    }
}
