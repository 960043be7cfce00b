//! Keeps the bytes of a request that are not UTF-8.
//!
//! An alert's text comes from a first reading of its record, in which each such byte is U+FFFD. If
//! the request then shows that character, the record is read again with the reversible
//! [`Decoder`], by the same readers. Only the bytes are taken from that second reading, so it can
//! change no text, id or mark, and an ordinary record is read once.

use std::collections::HashMap;

use sentinelsandbox_model::{Alert, Part, Request};

use super::decoder::Decoder;

/// Marks each part whose text holds U+FFFD as altered, so that it cannot clear its alert.
///
/// The byte behind that character may be the one that makes an attack work, and a replay of the
/// text does not see it. It may have been replaced here, or by the logger.
pub fn mark_lossy_parts(request: &mut Request) {
    for part in Part::ALL {
        if is_lossy(request, part) {
            request.mark_lossy(part);
        }
    }
}

fn is_lossy(request: &Request, part: Part) -> bool {
    let has_replacement = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    match part {
        Part::Path => request.path.as_deref().is_some_and(has_replacement),
        Part::Query => request.query.as_deref().is_some_and(has_replacement),
        Part::Body => request.body.as_deref().is_some_and(has_replacement),
        Part::Headers => {
            let mut headers = request.headers.iter().flatten();
            headers.any(|(name, value)| has_replacement(name) || has_replacement(value))
        }
    }
}

/// Gives the alerts of one record or body the bytes that their text has lost, if it has lost any.
///
/// `read_again` gives the same alerts in the same order, by the reversible decoder.
pub fn restore<'a>(
    alerts: impl IntoIterator<Item = &'a mut Alert>,
    read_again: impl FnOnce() -> Option<Vec<Alert>>,
) {
    let alerts = Vec::from_iter(alerts);
    if !alerts.iter().any(|alert| has_lossy_part(alert)) {
        return;
    }
    let Some(second_reading) = read_again() else {
        return;
    };
    // Records that differ only in lost bytes may be one alert in the first reading and two in the
    // second. Nothing then says which bytes are whose.
    if second_reading.len() != alerts.len() {
        return;
    }
    for (alert, again) in alerts.into_iter().zip(second_reading) {
        if let (Some(request), Some(reversible)) = (&mut alert.request, &again.request) {
            restore_request(request, reversible);
        }
    }
}

fn has_lossy_part(alert: &Alert) -> bool {
    let Some(request) = &alert.request else {
        return false;
    };
    Part::ALL.into_iter().any(|part| is_lossy(request, part))
}

fn restore_request(request: &mut Request, reversible: &Request) {
    let bytes = |text: &str| Decoder::Reversible.bytes(text).into_owned();
    if let Some(path) = &reversible.path {
        offer_path(request, &bytes(path));
    }
    if let Some(query) = &reversible.query {
        offer_query(request, &bytes(query));
    }
    if let Some(body) = &reversible.body {
        offer_body(request, &bytes(body));
    }
    let Some(headers) = &reversible.headers else {
        return;
    };
    let exact: Vec<_> = headers
        .iter()
        .map(|(name, value)| (bytes(name), bytes(value)))
        .collect();
    let as_text: Vec<_> = exact
        .iter()
        .map(|(name, value)| (lossy(name), lossy(value)))
        .collect();
    if !request.is_binary(Part::Headers) && request.headers == Some(as_text) {
        request.set_header_bytes(exact);
    }
}

/// Gives a request the bytes that another record of it has, for each part that reads the same.
pub fn share(from: &Request, to: &mut Request) {
    if let Some(path) = from.path_bytes() {
        offer_path(to, path);
    }
    if let Some(query) = from.query_bytes() {
        offer_query(to, query);
    }
    if let Some(body) = from.body_bytes() {
        offer_body(to, body);
    }
    if from.is_binary(Part::Headers) && to.headers.is_some() {
        share_headers(from, to);
    }
}

fn share_headers(from: &Request, to: &mut Request) {
    let texts = from.headers.iter().flatten();
    let offered: HashMap<_, _> = texts.zip(from.header_bytes().unwrap_or_default()).collect();

    let mut exact = Vec::new();
    for (text, own) in to
        .headers
        .iter()
        .flatten()
        .zip(to.header_bytes().unwrap_or_default())
    {
        let has_only_text = own == (text.0.as_bytes(), text.1.as_bytes());
        let (name, value) = match offered.get(text) {
            Some(theirs) if has_only_text => *theirs,
            _ => own,
        };
        exact.push((name.to_vec(), value.to_vec()));
    }
    to.set_header_bytes(exact);
}

/// Gives a path these bytes, if it has only its text and they read as that text.
fn offer_path(request: &mut Request, bytes: &[u8]) {
    if lacks_bytes(request, Part::Path) && request.path == Some(lossy(bytes)) {
        request.set_path_bytes(bytes);
    }
}

/// Gives a query these bytes, if it has only its text and they read as that text.
fn offer_query(request: &mut Request, bytes: &[u8]) {
    if lacks_bytes(request, Part::Query) && request.query == Some(lossy(bytes)) {
        request.set_query_bytes(bytes);
    }
}

/// Gives a body these bytes, if it has only its text and they read as that text.
///
/// The text may lack their last line ends. U+FFFD is longer than the byte that it replaces, so the
/// text reaches the body's stated length early, and a reader takes those line ends for the
/// logger's.
fn offer_body(request: &mut Request, bytes: &[u8]) {
    if !lacks_bytes(request, Part::Body) || str::from_utf8(bytes).is_ok() {
        return;
    }
    if let Some(text) = request.body.clone()
        && let Some(rest) = lossy(bytes).strip_prefix(&text)
        && rest.trim_end_matches(['\r', '\n']).is_empty()
    {
        request.set_body_bytes(bytes);
        request.body = Some(text);
    }
}

fn lacks_bytes(request: &Request, part: Part) -> bool {
    is_lossy(request, part) && !request.is_binary(part)
}

fn lossy(bytes: &[u8]) -> String {
    Decoder::Lossy.text(bytes).into_owned()
}
