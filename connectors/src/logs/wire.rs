//! The pieces of an HTTP request, as logs write them.

use std::collections::HashSet;

use base64::engine::{GeneralPurpose, general_purpose};
use base64::{Engine, alphabet};
use sentinelsandbox_engine::{Fidelity, Part, Request};
use serde_json::Value;

use super::json::elements;
use crate::target;

pub type Headers = Vec<(String, String)>;

/// The request in `METHOD target HTTP/1.1`. The target may hold spaces; without the version it may be cut.
pub fn request_line(line: &str) -> Option<Request> {
    let is_method = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
    };
    let (method, rest) = line
        .split_once(' ')
        .filter(|(method, _)| is_method(method))?;
    let is_version = |number: &str| number.chars().all(|c| c.is_ascii_digit() || c == '.');
    let whole = rest
        .rsplit_once(" HTTP/")
        .filter(|(_, number)| is_version(number))
        .map(|(target, _)| target);
    let mut request = request_to(Some(method.to_owned()), whole.unwrap_or(rest));
    if whole.is_none() {
        mark_target(&mut request, Fidelity::Cut);
    }
    Some(request)
}

pub fn request_to(method: Option<String>, target: &str) -> Request {
    let mut request = target::request_for(target);
    request.method = method;
    request
}

pub fn mark_target(request: &mut Request, fidelity: Fidelity) {
    request.mark(Part::Path, fidelity);
    request.mark(Part::Query, fidelity);
}

/// Marks every part, for a record whose text cannot be taken at its word.
pub fn distrust(request: &mut Request) {
    target::mark_all(request, Fidelity::Altered);
}

/// A request as it was sent, with its lines ended by `line_end`.
pub fn whole_request(text: &str, line_end: &str) -> Option<Request> {
    let (line, rest) = text.split_at(text.find(line_end).unwrap_or(text.len()));
    let mut request = request_line(line)?;
    set_headers_and_body(&mut request, rest, line_end);
    Some(request)
}

/// Reads what follows a request line. Without the blank line, the headers were cut.
pub fn set_headers_and_body(request: &mut Request, text: &str, line_end: &str) {
    let split = text.split_once(&line_end.repeat(2));
    set_header_lines(
        request,
        split.map_or(text, |(head, _)| head).split(line_end),
    );
    let Some((_, body)) = split else {
        return request.mark(Part::Headers, Fidelity::Cut);
    };
    let is_whole = content_length(request) == Some(body.len());
    let body = if is_whole {
        body.to_owned()
    } else {
        body.replace(line_end, "\r\n")
    };
    if content_length(request).is_some_and(|length| length < body.len()) {
        request.mark(Part::Body, Fidelity::Altered);
    }
    request.body = Some(body);
}

pub fn content_length(request: &Request) -> Option<usize> {
    request
        .header_values("content-length")
        .next()?
        .trim()
        .parse()
        .ok()
}

/// Gives a request its `Name: value` lines. Any other line was part of a value, and is kept as one.
pub fn set_header_lines<'a>(request: &mut Request, lines: impl Iterator<Item = &'a str>) {
    let header = |line: &str| {
        let named = line.split_once(':').filter(|(name, _)| !name.contains(' '));
        let (name, value) = named.unwrap_or(("", line));
        (name.to_owned(), value.trim_start().to_owned())
    };
    set_headers(
        request,
        lines.filter(|line| !line.is_empty()).map(header).collect(),
    );
    if request.header_values("").next().is_some() {
        request.mark(Part::Headers, Fidelity::Altered);
    }
}

/// Adds headers from a log that may not keep them all, unless the request has them already.
pub fn add_headers(request: &mut Request, headers: impl IntoIterator<Item = (String, String)>) {
    let key = |(name, value): &(String, String)| (name.to_lowercase(), value.clone());
    let mut known: HashSet<_> = request.headers.iter().flatten().map(key).collect();
    for (name, value) in headers
        .into_iter()
        .filter(|header| known.insert(key(header)))
    {
        match &mut request.headers {
            Some(headers) => headers.push((name, value)),
            None => target::add_header(request, &name, Some(value)),
        }
    }
}

/// Decodes base64 that may be cut, unpadded or broken by spaces.
pub fn from_base64(text: &str) -> Option<String> {
    let config = general_purpose::NO_PAD.with_decode_allow_trailing_bits(true);
    let mut digits: Vec<u8> = text
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=')
        .collect();
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    let bytes = GeneralPurpose::new(&alphabet::STANDARD, config)
        .decode(digits)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Undoes percent-encoding. A plus stays a plus.
pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

/// Gives a request all of its headers. No request has none, so an empty list was not logged.
pub fn set_headers(request: &mut Request, headers: Headers) {
    if headers.is_empty() {
        return;
    }
    request.fidelity.remove(&Part::Headers);
    // The host in an absolute target can differ from the header, and servers prefer it.
    let known = request.headers.replace(headers);
    add_headers(request, known.into_iter().flatten());
}

/// Headers as a map of names to one value or several, or as a list of `name` and `value` or of small maps.
pub fn headers_in(logged: &Value) -> Headers {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    match logged {
        Value::Object(map) => map
            .iter()
            .flat_map(|(name, values)| {
                let values = values
                    .as_array()
                    .map_or(std::slice::from_ref(values), Vec::as_slice);
                values.iter().map(move |value| (name.clone(), text(value)))
            })
            .collect(),
        list => elements(list)
            .flat_map(|item| match item.text("name").zip(item.text("value")) {
                Some(header) => vec![header],
                None => headers_in(item.0),
            })
            .collect(),
    }
}

/// Undoes one layer of backslash escapes. One that is unknown or cut stays as it is.
pub fn unescaped(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'x', high, low, ..] => {
                hex::decode([*high, *low]).map_or((b'\\', 1), |byte| (byte[0], 4))
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', plain @ (b'\\' | b'"'), ..] => (*plain, 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
