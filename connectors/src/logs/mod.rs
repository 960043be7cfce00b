//! WAF and web-server log formats, a file each.

mod columns;
mod entry;
mod join;
mod json;
mod wire;

mod access;
mod akamai;
mod asim;
mod aws;
pub(crate) mod azure;
mod cef;
mod cim;
mod cloud_armor;
mod cloudflare;
mod ecs;
mod f5;
mod iis;
mod imperva;
pub(crate) mod modsecurity;
mod ocsf;
mod suricata;
mod wazuh;

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::Alert;
use serde_json::Value;

pub(crate) use self::columns::values_of;
pub(crate) use self::entry::{Entry, Hit, is_blocking};
pub(crate) use self::join::joined;
pub(crate) use self::json::{elements, embedded, parse_json};
pub(crate) use self::modsecurity::message::locate;
use crate::fields::Fields;

/// The products' own formats come before the common schemas, which keep less.
const STRUCTURED: &[fn(Fields) -> Option<Entry>] = &[
    modsecurity::json::read,
    aws::read,
    azure::front_door::read,
    azure::gateway::read,
    cloudflare::read,
    cloud_armor::read,
    f5::read,
    imperva::read,
    akamai::read,
    suricata::read,
    wazuh::read,
    iis::read,
    ocsf::read,
    asim::read,
    ecs::read,
    cim::read,
];
const TEXT: &[TextFormat] = &[
    modsecurity::native::FORMAT,
    modsecurity::error_log::FORMAT,
    cef::FORMAT,
    f5::FORMAT,
    access::FORMAT,
    iis::FORMAT,
];

/// Where a schema keeps the record that it was made from.
const ORIGINALS: [&str; 4] = ["_raw", "event.original", "full_log", "raw_data"];
/// Where a log shipper puts a line that it has not parsed.
const CARRIERS: [&str; 6] = [
    "message",
    "msg",
    "log",
    "SyslogMessage",
    "RawData",
    "textPayload",
];
/// How many records may lie one inside another.
const DEEPEST: u8 = 4;

struct TextFormat {
    /// Matches before any of a client's text. A client can imitate any marker, so the earliest one decides.
    marker: &'static LazyLock<Regex>,
    /// Whether each line that has the marker starts a record.
    is_line: bool,
    read: fn(&str) -> Option<Entry>,
}

/// The alert in a JSON record or a row of named fields, in any known format or common schema.
pub fn from_fields(record: Fields) -> Option<Alert> {
    Some(read_fields(record, 0)?.into_alert(|| record.0.to_string()))
}

/// The alert in the text of one record, which may be JSON.
pub fn from_text(record: &str) -> Option<Alert> {
    from_text_with_piece(record).map(|(alert, _)| alert)
}

/// The alert in the text of one record, and whether more records of its request may follow.
pub(crate) fn from_text_with_piece(record: &str) -> Option<(Alert, bool)> {
    let entry = read_text(record, 0)?;
    let is_piece = entry.is_piece;
    Some((entry.into_alert(|| record.trim().to_owned()), is_piece))
}

/// Whether more records of this one's request may follow.
pub(crate) fn is_piece(record: Fields) -> bool {
    read_fields(record, 0).is_some_and(|entry| entry.is_piece)
}

/// Whether a record is one that a known log writes between its alerts.
pub(crate) fn is_chatter(record: &Value) -> bool {
    match record {
        Value::String(line) => modsecurity::error_log::is_server_line(line),
        _ => {
            suricata::is_other_event(Fields(record))
                || modsecurity::error_log::is_caddy_line(Fields(record))
        }
    }
}

/// Whether a table with this column may hold records, though its columns alone show no format.
pub(crate) fn may_hold_record(column: &str) -> bool {
    ORIGINALS
        .iter()
        .chain(&CARRIERS)
        .chain(&[cef::VENDOR])
        .any(|name| name.eq_ignore_ascii_case(column))
}

/// Whether a document is in the product's own alert schema, which allows any other keys beside its own.
pub(crate) fn is_alert_schema(document: &Value) -> bool {
    let has_request = document
        .get("request")
        .is_some_and(|request| request.is_object() || request.is_null());
    let has_rule = ["class", "matched", "fragments"]
        .iter()
        .any(|key| document["rule"].get(key).is_some());
    document.get("id").is_some() && (has_request || has_rule)
}

fn read_fields(record: Fields, depth: u8) -> Option<Entry> {
    if depth > DEEPEST || is_alert_schema(record.0) {
        return None;
    }
    let inside = |names: &[&str]| {
        names.iter().find_map(|name| {
            Entry::combined(
                record
                    .texts(name)
                    .iter()
                    .filter_map(|text| read_text(text, depth + 1)),
            )
        })
    };
    match (
        inside(&ORIGINALS),
        STRUCTURED.iter().find_map(|read| read(record)),
    ) {
        (Some(original), Some(outer)) => Some(original.completed_by(outer)),
        (original, outer) => original.or(outer).or_else(|| inside(&CARRIERS)),
    }
}

fn read_text(record: &str, depth: u8) -> Option<Entry> {
    static JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\s*""#));
    let record = record.trim_start_matches('\u{feff}').trim();
    // JSON may follow a syslog header.
    let json_start = JSON
        .find(record)
        .map_or(record.len(), |opening| opening.start());
    let marked = TEXT
        .iter()
        .filter_map(|format| Some((format.marker.find(record)?.start(), format)));
    match marked
        .filter(|(start, _)| *start < json_start)
        .min_by_key(|(start, _)| *start)
    {
        Some((_, format)) if format.is_line => {
            Entry::combined(lines_of(record, format).filter_map(format.read))
        }
        Some((_, format)) => (format.read)(record),
        None => read_fields(
            Fields(&parse_json(&record.as_bytes()[json_start..]).ok()?),
            depth,
        ),
    }
}

/// The records in a text of several lines. A line with no marker continues the one before it.
fn lines_of<'a>(text: &'a str, format: &TextFormat) -> impl Iterator<Item = &'a str> {
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        starts.extend(format.marker.is_match(line).then_some(offset));
        offset += line.len();
    }
    let ends: Vec<_> = starts.iter().skip(1).copied().chain([text.len()]).collect();
    starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| text[start..end].trim_end())
}

/// Compiles a pattern that is written in the source.
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
