//! Splits an alert into its names and values, as a web framework would and as a careless one might.

use super::field::{Field, MOST_INPUTS, descend};
use super::text::Source;
use super::{body, form, headers, path};
use crate::alert::{Alert, Fidelity, Part, Request, Rule};
use crate::location::Location;

/// The fields of the request, and then the pieces that the WAF quoted. Each path is a full location.
///
/// `room` bounds the bytes that are copied in order to read a stretch of text in a second way.
pub fn fields(alert: &Alert, room: usize) -> Vec<Field> {
    let mut fields = Vec::new();
    if let Some(request) = &alert.request {
        add_request(request, &alert.rule, room, &mut fields);
    }
    for (place, text) in alert.rule.fragments.iter().take(MOST_INPUTS + 1) {
        let fragment = fragment(&Location::parse(place), text);
        add_under("fragment", [fragment], &mut fields);
    }
    fields
}

fn add_request(request: &Request, rule: &Rule, mut room: usize, fields: &mut Vec<Field>) {
    let source_of = |part| {
        let text = request.text_of(part).unwrap_or_default();
        Source::new(text, request.binary(part))
    };
    let was_decoded =
        |part| request.fidelity.get(&part) == Some(&Fidelity::Decoded) && !request.was_binary(part);

    // Some logs leave the query on the path.
    let target = source_of(Part::Path);
    let (path, query_in_path) = target.text().split_once('?').unwrap_or((target.text(), ""));
    let query = source_of(Part::Query);
    for (text, source) in [(query.text(), &query), (query_in_path, &target)] {
        let found = form::fields(text, source, was_decoded(Part::Query));
        add_under("query", found, fields);
    }
    let found = body::fields(&source_of(Part::Body), request, was_decoded(Part::Body));
    add_under("body", found, fields);
    add_under("path", path::fields(path, &target), fields);

    for (position, (name, value)) in request.headers.iter().flatten().enumerate() {
        if fields.len() > MOST_INPUTS {
            break;
        }
        let (name_bytes, value_bytes) = request.binary_header(position).unzip();
        let value = Source::new(value, value_bytes);
        if name.eq_ignore_ascii_case("cookie") {
            add_under("cookie", headers::cookie_fields(&value, &mut room), fields);
        } else {
            let name = Source::new(name, name_bytes);
            add_under("header", headers::fields(&name, &value, rule), fields);
        }
    }
    if let Some(method) = &request.method {
        add_under("method", [Field::name("", method.as_str().into())], fields);
    }
}

/// A piece of the request that the WAF quoted.
fn fragment(place: &Location, text: &str) -> Field {
    // Redaction knows a cookie by its location.
    let parent = if place.quotes_cookie() {
        ".cookie."
    } else {
        "."
    };
    let name = place.quoted_name();
    Field::value(&descend(parent, name), name, text.into())
}

/// Adds the fields that a reader found, each with this root before its path.
fn add_under(root: &str, found: impl IntoIterator<Item = Field>, fields: &mut Vec<Field>) {
    for mut field in found {
        field.path.insert_str(0, root);
        fields.push(field);
    }
}
