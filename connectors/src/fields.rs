//! Looks up a record's fields however its sender nested, dotted or cased them.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    /// The value at a dotted path, whether its keys are nested, flat or a mix, in any case.
    pub fn get(self, path: &str) -> Option<&'a Value> {
        let object = self.0.as_object()?;
        let whole = || {
            object
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(path))
                .map(|(_, value)| value)
        };
        let nested = || {
            object.iter().find_map(|(key, inner)| {
                let (head, rest) = path.split_at_checked(key.len())?;
                Fields(inner).get(
                    rest.strip_prefix('.')
                        .filter(|_| head.eq_ignore_ascii_case(key))?,
                )
            })
        };
        object
            .get(path)
            .or_else(whole)
            .or_else(nested)
            .filter(|value| !value.is_null())
    }

    pub fn has(self, path: &str) -> bool {
        self.get(path).is_some()
    }

    /// One value as text, which may be empty. An array counts only if it has one element.
    pub fn text(self, path: &str) -> Option<String> {
        let mut values = self.texts(path);
        values.pop().filter(|_| values.is_empty())
    }

    /// The first of these fields that holds one value that is not empty.
    pub fn first(self, paths: &[&str]) -> Option<String> {
        paths
            .iter()
            .find_map(|path| self.text(path).filter(|text| !text.is_empty()))
    }

    /// Every value of a field that may hold one or several.
    pub fn texts(self, path: &str) -> Vec<String> {
        let scalar = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        match self.get(path) {
            Some(Value::Array(values)) => values.iter().filter_map(scalar).collect(),
            value => value.and_then(scalar).into_iter().collect(),
        }
    }

    /// The elements of an array, or nothing.
    pub fn list(self, path: &str) -> impl Iterator<Item = Fields<'a>> + use<'a> {
        self.get(path)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(Fields)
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
            assert_eq!(Fields(&record).text("a.b.c").as_deref(), Some("1"));
        }
        assert_eq!(Fields(&json!({"a": ["1", "2"]})).text("a"), None);
    }
}
