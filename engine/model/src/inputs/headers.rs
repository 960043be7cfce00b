//! The inputs in a header, and the cookies in a `Cookie` header.

use sentinelsandbox_protocol::replay::Role;

use super::encodings::percent_decoded;
use super::field::{Field, MOST_INPUTS, MOST_TAILS, cut_short, descend};
use super::form::is_plain_name;
use super::text::{InputText, Source};
use crate::alert::Rule;

/// How the names end of headers that say where a request came from or goes to.
const ROUTING_ENDINGS: [&str; 8] = [
    "host", "origin", "referer", "via", "-ip", "clientip", "socketip", "-address",
];

/// Whether the log names this header as a place that matched.
pub fn is_matched_header(rule: &Rule, header: &str) -> bool {
    rule.locations().any(|location| {
        location
            .holding_header()
            .is_some_and(|matched| matched.eq_ignore_ascii_case(header))
    })
}

/// The fields of any header but `Cookie`.
pub fn fields(name: &Source, value: &Source, rule: &Rule) -> Vec<Field> {
    let lower_name = name.text().to_lowercase();
    let is_routing = is_routing_header(&lower_name);
    // An address is ordinary in a routing header, unless that is what the WAF flagged.
    let role = if is_routing && !is_matched_header(rule, name.text()) {
        Role::Routing
    } else {
        Role::Value
    };
    let path = descend(".", &lower_name);
    let field = |slice| Field::value(&path, name.text(), value.input(slice)).with_role(role);

    let mut fields = vec![
        field(value.text()),
        Field::name("", name.input(name.text())),
    ];
    if lower_name.ends_with("authorization")
        && let Some((_scheme, credentials)) = value.text().split_once(' ')
    {
        fields.push(field(credentials.trim()).overlapping());
        // Schemes such as Digest and OAuth have a list of `key="value"`.
        let quoted = credentials.split("=\"").skip(1);
        let values = quoted.filter_map(|rest| rest.split('"').next());
        fields.extend(
            values
                .take(MOST_INPUTS)
                .map(|it| field(it).overlapping().with_role(Role::Routing)),
        );
    } else if is_routing && value.text().contains(',') {
        for hop in value.text().split(',').take(MOST_TAILS) {
            fields.push(field(hop.trim()).overlapping());
        }
    }
    fields
}

fn is_routing_header(lower_name: &str) -> bool {
    lower_name.contains("forwarded")
        || ROUTING_ENDINGS
            .iter()
            .any(|ending| lower_name.ends_with(ending))
}

/// The fields of a `Cookie` header. Its other readings each copy a stretch of it, so they take
/// their bytes from `room`, and the list is cut short when that runs out.
pub fn cookie_fields(source: &Source, room: &mut usize) -> Vec<Field> {
    let header = source.text();
    let decoded = |slice| source.decoded(slice, percent_decoded);
    let mut fields = Vec::new();
    // The last cookie's name, and where in the header its value starts.
    let mut last_cookie: Option<(&str, usize)> = None;
    let mut start = 0;
    for piece in header.split(';') {
        if fields.len() > MOST_INPUTS {
            break;
        }
        if let Some((name, value)) = piece.split_once('=')
            && let decoded_name = decoded(name.trim())
            && is_plain_name(&decoded_name.text)
        {
            last_cookie = Some((name.trim(), start + name.len() + 1));
            add_cookie(decoded_name, decoded(value), &mut fields);
        } else if !piece.trim().is_empty() {
            fields.push(Field::unnamed(decoded(piece.trim())));
            // Many servers take any text for a name, and then decode the value alone.
            if let Some((name, value)) = piece.split_once('=') {
                let name = decoded(name.trim()).text;
                fields.push(Field::value("", &name, decoded(value)).overlapping());
            }
            // This is no cookie, so the `;` before it may belong to the last one's value.
            if let Some((name, value_start)) = last_cookie.take() {
                for end in possible_ends(header, start) {
                    let Some(left) = room.checked_sub(name.len() + end - value_start) else {
                        cut_short(&mut fields);
                        return fields;
                    };
                    *room = left;
                    let value = decoded(&header[value_start..end]);
                    fields.push(Field::value(&descend(".", name), name, value).overlapping());
                }
            }
        }
        start += piece.len() + 1;
    }
    fields
}

/// Adds a cookie's value, its name, and the value without its quotes if it has them.
fn add_cookie(name: InputText, value: InputText, fields: &mut Vec<Field>) {
    let path = descend(".", &name.text);
    fields.push(Field::value(&path, &name.text, value.clone()));
    fields.push(Field::name("", name.clone()));
    if let Some(opened) = value.text.strip_prefix('"')
        && let Some(inside) = opened.strip_suffix('"')
    {
        let unquoted = value.source().input(inside);
        fields.push(Field::value(&path, &name.text, unquoted).overlapping());
    }
}

/// Where a value that runs past `start` could end: at one of the next `;`, or with the header.
fn possible_ends(header: &str, start: usize) -> Vec<usize> {
    let semicolons = header[start..].match_indices(';').map(|(at, _)| start + at);
    let later = semicolons.filter(|at| *at > start);
    let mut ends: Vec<usize> = later.take(MOST_TAILS).collect();
    ends.push(header.len());
    ends
}
