//! Splits a request into its names and values, as a web framework would and as a careless one might.

use std::collections::BTreeMap;

use sentinelsandbox_protocol::replay::Role;

use super::decoding::{form_decoded, percent_decoded};
use super::{Field, Kind, MOST_INPUTS, descend, json, multipart, xml};
use crate::alert::{Alert, Fidelity, Part, Request};

/// How many of a path's or a decoded query's tails are read as one value.
const MOST_TAILS: usize = 16;
const ROUTING_HEADERS: [&str; 9] = [
    "host",
    "origin",
    "referer",
    "forwarded",
    "via",
    "-ip",
    "clientip",
    "socketip",
    "-address",
];

pub fn fields(alert: &Alert) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut add = |place: &str, found: Vec<Field>| {
        fields.extend(found.into_iter().map(|field| Field {
            path: format!("{place}{}", field.path),
            ..field
        }));
    };
    if let Some(request) = &alert.request {
        let is_decoded = |part| request.fidelity.get(&part) == Some(&Fidelity::Decoded);
        let (path, query_in_path) = request
            .path
            .as_deref()
            .map(|path| path.split_once('?').unwrap_or((path, "")))
            .unwrap_or_default();
        for query in [request.query.as_deref().unwrap_or_default(), query_in_path] {
            add("query", pairs(query, is_decoded(Part::Query)));
        }
        add("body", body(request, is_decoded(Part::Body)));
        add("path", segments(path));
        for (name, value) in request.headers.iter().flatten() {
            if name.eq_ignore_ascii_case("cookie") {
                add("cookie", cookies(value));
            } else {
                add("header", header(name, value, alert.matched_header(name)));
            }
        }
        add(
            "method",
            request
                .method
                .iter()
                .map(|method| Field::name("", method))
                .collect(),
        );
    }
    let quoted = |(name, text): &(String, String)| {
        let (place, name) = name.rsplit_once(':').unwrap_or(("", name.as_str()));
        // Redaction knows a cookie by its location.
        let parent = if place.to_lowercase().contains("cookie") {
            ".cookie."
        } else {
            "."
        };
        Field::value(&descend(parent, name), name, text)
    };
    add(
        "fragment",
        alert.rule.fragments.iter().map(quoted).collect(),
    );
    fields
}

/// The fields of a query or form.
pub fn pairs(text: &str, was_decoded: bool) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut repeated: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for pair in text
        .split('&')
        .filter(|pair| !pair.is_empty())
        .take(MOST_INPUTS + 1)
    {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let (name, value) = (form_decoded(name), form_decoded(value));
        // Such a name is no name: the `=` belongs to the text.
        if !is_plain_name(&name) && pair.contains('=') {
            fields.push(Field::overlap(form_decoded(pair), Role::Value));
        }
        fields.extend([
            Field::value(&descend(".", &name), &name, &value),
            Field::name("", &name),
        ]);
        repeated.entry(name).or_default().push(value);
    }
    // ASP.NET joins the values of a repeated name.
    for (name, values) in repeated.iter().filter(|(_, values)| values.len() > 1) {
        fields.push(Field {
            kind: Kind::Overlap,
            ..Field::value(&descend(".", name), name, values.join(","))
        });
    }
    // In a decoded log, any `&` or `+` may have been part of a value.
    if was_decoded {
        let tails = text
            .match_indices('=')
            .take(MOST_TAILS)
            .map(|(at, _)| &text[at + 1..]);
        let starts = tails.flat_map(|tail| [tail, tail.split('&').next().unwrap_or(tail)]);
        let spans = text
            .match_indices('&')
            .skip(1)
            .take(MOST_TAILS)
            .filter_map(|(at, _)| Some(text[..at].rsplit_once('=')?.1));
        fields.extend(
            starts
                .chain(spans)
                .map(|value| Field::overlap(value, Role::Value)),
        );
    }
    if text.contains('<') && text.contains('&') {
        fields.push(Field::overlap(text, Role::Document));
    }
    fields
}

/// The query of a link, or a value that is a query by itself.
pub fn nested_query(text: &str) -> Option<&str> {
    let query = text
        .split_once('?')
        .filter(|(link, _)| !link.contains(' '))
        .map_or(text, |(_, query)| query);
    let (name, value) = query.split_once('=')?;
    (!name.is_empty() && is_plain_name(name) && !value.trim_matches('=').is_empty())
        .then_some(query)
}

fn is_plain_name(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_alphanumeric() || "_-.[]$:".contains(c))
}

fn segments(path: &str) -> Vec<Field> {
    let is_plain = |text: &str| {
        text.chars()
            .all(|c| c.is_alphanumeric() || "_-./~".contains(c))
            && !text.contains("//")
    };
    let mut fields = vec![Field {
        role: Role::Path,
        ..Field::value("", "", percent_decoded(path))
    }];
    for (position, segment) in path.split('/').enumerate().take(MOST_INPUTS + 1) {
        // A short plain segment is a route, though it may look like an address.
        let role = if is_plain(segment) && segment.len() < 32 {
            Role::Routing
        } else {
            Role::Value
        };
        fields.push(Field {
            path: format!(".{position}"),
            ..Field::overlap(percent_decoded(segment), role)
        });
    }
    // A catch-all route takes the rest of the path as one value.
    if !is_plain(path) {
        let tails = path
            .match_indices('/')
            .take(MOST_TAILS)
            .map(|(at, _)| &path[at + 1..])
            .filter(|tail| tail.contains('/'));
        let target = (!path.starts_with('/')).then_some(path);
        fields.extend(
            tails
                .chain(target)
                .map(|tail| Field::overlap(percent_decoded(tail), Role::Value)),
        );
    }
    fields
}

fn header(name: &str, value: &str, is_matched: bool) -> Vec<Field> {
    let lower = name.to_lowercase();
    let is_routing = lower.contains("forwarded")
        || ROUTING_HEADERS
            .iter()
            .any(|routing| lower.ends_with(routing));
    let role = if is_routing && !is_matched {
        Role::Routing
    } else {
        Role::Value
    };
    let path = descend(".", &lower);
    let mut fields = vec![
        Field {
            role,
            ..Field::value(&path, name, value)
        },
        Field::name("", name),
    ];
    let items: Vec<&str> = match value.split_once(' ') {
        Some((_, credentials)) if lower.ends_with("authorization") => vec![credentials],
        _ if is_routing && value.contains(',') => value.split(',').take(MOST_TAILS).collect(),
        _ => Vec::new(),
    };
    fields.extend(items.into_iter().map(|item| Field {
        kind: Kind::Overlap,
        role,
        ..Field::value(&path, name, item.trim())
    }));
    fields
}

fn cookies(header: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut previous: Option<(&str, usize)> = None;
    let mut start = 0;
    for cookie in header.split(';') {
        if fields.len() > MOST_INPUTS {
            break;
        }
        let pair = cookie
            .split_once('=')
            .filter(|(name, _)| is_plain_name(&percent_decoded(name.trim())));
        if let Some((name, value)) = pair {
            previous = Some((name.trim(), start + name.len() + 1));
            let (name, value) = (percent_decoded(name.trim()), percent_decoded(value));
            let unquoted = value
                .strip_prefix('"')
                .and_then(|value| value.strip_suffix('"'));
            let path = descend(".", &name);
            fields.extend([Field::value(&path, &name, &value), Field::name("", &name)]);
            fields.extend(unquoted.map(|text| Field {
                kind: Kind::Overlap,
                ..Field::value(&path, &name, text)
            }));
        } else if !cookie.trim().is_empty() {
            fields.push(Field::value("", "", percent_decoded(cookie.trim())));
            // This is no cookie, so the `;` before it may belong to the last one's value.
            if let Some((name, from)) = previous.take() {
                let ends = header
                    .match_indices(';')
                    .map(|(at, _)| at)
                    .filter(|at| *at > start)
                    .take(MOST_TAILS)
                    .chain([header.len()]);
                let path = descend(".", name);
                fields.extend(ends.map(|end| Field {
                    kind: Kind::Overlap,
                    ..Field::value(&path, name, percent_decoded(&header[from..end]))
                }));
            }
        }
        start += cookie.len() + 1;
    }
    fields
}

/// A body is read as what it is, and also as what it claims to be.
fn body(request: &Request, was_decoded: bool) -> Vec<Field> {
    let text = request
        .body
        .as_deref()
        .unwrap_or_default()
        .trim_start_matches('\u{feff}');
    let claims = |kind| {
        request
            .header_values("content-type")
            .any(|claimed| claimed.to_lowercase().contains(kind))
    };
    let (mut fields, mut is_framing) = if json::looks_like(text) {
        json::fields(text)
    } else if text.trim_start().starts_with('<') {
        let fields = xml::fields(text);
        let is_well_formed = fields.is_some();
        (
            fields
                .into_iter()
                .flatten()
                .chain([Field::overlap(text, Role::Document)])
                .collect(),
            is_well_formed,
        )
    } else {
        multipart::fields(
            text,
            request
                .header_values("content-type")
                .next()
                .unwrap_or_default(),
        )
    };
    let is_form = nested_query(text) == Some(text) && !claims("text/");
    if is_form || (claims("urlencoded") && (!is_framing || text.contains('='))) {
        // The pieces of a document that only claims to be a form are shown as that document.
        let form = pairs(text, was_decoded).into_iter();
        fields.extend(form.map(|field| {
            if is_framing {
                Field {
                    kind: Kind::Overlap,
                    ..field
                }
            } else {
                field
            }
        }));
        is_framing = true;
    }
    if !is_framing {
        let kind = if fields.iter().any(|field| field.kind == Kind::Value) {
            Kind::Overlap
        } else {
            Kind::Value
        };
        fields.push(Field {
            kind,
            ..Field::value("", "", text)
        });
    }
    fields
}
