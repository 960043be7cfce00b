//! Reads headers in the shapes that logs give them, and adds them to a request.

use std::collections::HashSet;

use sentinelsandbox_model::inputs::MOST_INPUTS;
use sentinelsandbox_model::{Fidelity, Part, Request};
use serde_json::{Map, Value};

use super::fields::JsonFields;
use super::limits::shared;
use super::{json, target};

/// Policy refuses a request that has this many headers, so no more of them are read.
const TOO_MANY_HEADERS: usize = MOST_INPUTS + 1;

/// Names and values, in the log's order.
pub type Headers = Vec<(String, String)>;

/// The shapes that a field of headers may have.
#[derive(Clone, Copy, PartialEq)]
enum Shapes {
    /// Those that the known log formats write: a map of names to one value or several, or a list
    /// of such maps or of objects with a `name` and a `value`.
    OfKnownFormats,
    /// Also a list of pairs, `Name: value` lines, and any shape as JSON text.
    Any,
}

/// The headers that have been found in one field.
pub struct HeaderReader {
    shapes: Shapes,
    pub headers: Headers,
    /// Whether all of the field had the shape of headers.
    pub is_understood: bool,
}

/// The headers in a field of a known log format. What has another shape is passed over.
pub fn in_known_shape(field: &Value) -> Headers {
    HeaderReader::over(field, Shapes::OfKnownFormats).headers
}

/// The headers of a record that has a field for each, named with this prefix.
pub fn under_prefix(record: JsonFields, prefix: &str) -> Headers {
    let mut gathered = Map::new();
    for (key, value) in record.0.as_object().into_iter().flatten() {
        if let Some(name) = key.strip_prefix(prefix) {
            gathered.insert(name.to_owned(), value.clone());
        }
    }
    in_known_shape(&gathered.into())
}

/// The headers in a field that an admin has mapped, whose shape is not known ahead.
pub fn in_any_shape(field: &Value) -> HeaderReader {
    HeaderReader::over(field, Shapes::Any)
}

impl HeaderReader {
    fn over(field: &Value, shapes: Shapes) -> Self {
        let mut reader = Self {
            shapes,
            headers: Headers::new(),
            is_understood: true,
        };
        reader.read(field);
        reader
    }

    fn read(&mut self, value: &Value) {
        match value {
            Value::Object(map) => {
                for (name, values) in map {
                    self.read_values(name, values);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.read_item(item);
                }
            }
            Value::String(text) if self.shapes == Shapes::Any => match headers_as_json(text) {
                Some(parsed) => self.read(&parsed),
                None => self.read_lines(text),
            },
            _ => self.is_understood = false,
        }
    }

    fn read_item(&mut self, item: &Value) {
        if self.shapes == Shapes::OfKnownFormats {
            match (
                JsonFields(item).text("name"),
                JsonFields(item).text("value"),
            ) {
                (Some(name), Some(value)) => self.headers.push((name, value)),
                _ => self.read(item),
            }
        } else if let Some((Value::String(name), values)) = as_pair(item) {
            self.read_values(name, values);
        } else if let Value::String(lines) = item {
            self.read_lines(lines);
        } else {
            self.read(item);
        }
    }

    fn read_values(&mut self, name: &str, values: &Value) {
        for (position, value) in json::one_or_many(values).iter().enumerate() {
            let text = match value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            // A long name is kept whole once, and not for each of its values.
            let name = if position == 0 {
                name.to_owned()
            } else {
                shared(name)
            };
            self.headers.push((name, text));
            self.is_understood &= value.is_string() || value.is_number();
        }
    }

    fn read_lines(&mut self, text: &str) {
        for line in text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(TOO_MANY_HEADERS)
        {
            let (name, value) = match line.split_once(':') {
                Some((name, value)) if is_plain_name(name) => (name, value),
                _ => {
                    self.is_understood = false;
                    ("unnamed", line)
                }
            };
            self.headers
                .push((name.to_owned(), value.trim_start().to_owned()));
        }
    }
}

/// The object or array that a text holds as JSON.
fn headers_as_json(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    // Only under this key does the parser keep every value of a name that repeats.
    match json::parse(&format!(r#"{{"headers": {text}}}"#)) {
        Ok(Value::Object(mut wrapper)) if wrapper.len() == 1 => wrapper.remove("headers"),
        _ => None,
    }
}

/// The name and value in `[name, value]`, or in an object that has only those two keys.
fn as_pair(item: &Value) -> Option<(&Value, &Value)> {
    match item {
        Value::Array(pair) if pair.len() == 2 => Some((&pair[0], &pair[1])),
        Value::Object(pair) if pair.len() == 2 => Some((
            JsonFields(item).get("name")?,
            JsonFields(item).get("value")?,
        )),
        _ => None,
    }
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Gives a request all of its headers, from the `Name: value` lines that it was sent with.
///
/// Any other line was part of a value. It is kept as a header with no name.
pub fn set_lines<'a>(request: &mut Request, lines: impl Iterator<Item = &'a str>) {
    let mut headers = Headers::new();
    for line in lines.filter(|line| !line.is_empty()).take(TOO_MANY_HEADERS) {
        let (name, value) = match line.split_once(':') {
            Some((name, value)) if !name.contains(' ') => (name, value),
            _ => ("", line),
        };
        headers.push((name.to_owned(), value.trim_start().to_owned()));
    }
    set_all(request, headers);
    if request.header_values("").next().is_some() {
        request.mark(Part::Headers, Fidelity::Altered);
    }
}

/// Gives a request all of its headers. Every request has some, so an empty list was not logged.
pub fn set_all(request: &mut Request, headers: Headers) {
    if headers.is_empty() {
        return;
    }
    request.fidelity.remove(&Part::Headers);
    // The host in an absolute target is kept: it can differ from the header, and servers prefer it.
    if let Some(from_target) = request.headers.replace(headers) {
        add_some(request, from_target);
    }
}

/// Adds headers from a log that may not keep them all, except those that the request has already.
pub fn add_some(request: &mut Request, headers: Headers) {
    let mut known = HashSet::new();
    for (name, value) in request.headers.iter().flatten() {
        known.insert((name.to_lowercase(), value.clone()));
    }
    for (name, value) in headers {
        if !known.insert((name.to_lowercase(), value.clone())) {
            continue;
        }
        match &mut request.headers {
            Some(headers) => headers.push((name, value)),
            None => target::add_header(request, &name, Some(value)),
        }
    }
}
