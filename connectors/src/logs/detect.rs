//! Finds which format a record is in, and reads it.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_encoding::text::without_mark;
use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::entry::LogEntry;
use super::formats::modsecurity::native;
use super::formats::{STRUCTURED, TEXT, TextFormat, cef};
use crate::record::{Decoder, JsonFields, json, pattern};

/// The fields in which a schema keeps the record that it was made from.
const ORIGINAL_FIELDS: [&str; 4] = ["_raw", "event.original", "full_log", "raw_data"];
/// The fields in which a log shipper puts a line that it has not parsed.
pub const UNPARSED_FIELDS: [&str; 7] = [
    "message",
    "@message",
    "msg",
    "log",
    "SyslogMessage",
    "RawData",
    "textPayload",
];
/// How many records may lie one inside another.
const MAX_NESTING: u8 = 4;

/// The alert in one record of a log.
pub struct Logged {
    pub alert: Alert,
    /// Whether the log may write more records for the same request.
    pub is_piece: bool,
    /// Whether it is an [audit record](is_audit_record).
    pub is_audit_record: bool,
}

/// The alert in a JSON record or a row of named fields, in any known format or common schema.
pub fn from_fields(record: JsonFields, decoder: Decoder) -> Option<Alert> {
    let entry = read_fields(record, 0, decoder)?;
    Some(entry.into_alert(|| record.0.to_string()))
}

/// The alert in the text of one record, which may be JSON.
pub fn from_text(record: &str, decoder: Decoder) -> Option<Logged> {
    let entry = read_text(record, 0, decoder)?;
    Some(Logged {
        is_piece: entry.is_piece,
        is_audit_record: is_audit_text(record),
        alert: entry.into_alert(|| record.trim().to_owned()),
    })
}

/// Whether a record is from a log that may write more records for the same request.
pub fn is_piece(record: JsonFields) -> bool {
    read_fields(record, 0, Decoder::Lossy).is_some_and(|entry| entry.is_piece)
}

/// Whether a record is from ModSecurity's audit log, which sums up what its error log says in
/// pieces.
pub fn is_audit_record(record: &Value) -> bool {
    if let Value::String(text) = record {
        return is_audit_text(text);
    }
    let fields = JsonFields(record);
    let is_bare = fields.has_any(&["transaction.request", "request.request_line"]);
    (is_bare && !is_alert_schema(record))
        || fields
            .first(&UNPARSED_FIELDS)
            .is_some_and(|text| is_audit_text(&text))
}

fn is_audit_text(text: &str) -> bool {
    static JSON_OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^[^{"]*\{\s*"transaction""#));
    JSON_OPENING.is_match(text) || native::FORMAT.marker.is_match(text)
}

/// Whether a table with this column may hold records, though its columns alone show no format.
pub fn may_hold_record(column: &str) -> bool {
    let is_column = |name: &str| name.eq_ignore_ascii_case(column);
    ORIGINAL_FIELDS.into_iter().any(is_column)
        || UNPARSED_FIELDS.into_iter().any(is_column)
        || is_column(cef::VENDOR_FIELD)
}

/// Whether a document is in the product's own alert schema, which allows other keys beside its own.
pub fn is_alert_schema(document: &Value) -> bool {
    let has_request = matches!(
        document.get("request"),
        Some(Value::Object(_) | Value::Null)
    );
    let has_rule = ["class", "matched", "fragments"]
        .iter()
        .any(|key| document["rule"].get(key).is_some());
    document.get("id").is_some() && (has_request || has_rule)
}

/// Reads a structured record that lies inside `depth` others.
fn read_fields(record: JsonFields, depth: u8, decoder: Decoder) -> Option<LogEntry> {
    if depth > MAX_NESTING || is_alert_schema(record.0) {
        return None;
    }
    let original = read_inner(record, &ORIGINAL_FIELDS, depth, decoder);
    let outer = STRUCTURED.iter().find_map(|read| read(record, decoder));
    match (original, outer) {
        (Some(original), Some(outer)) => Some(original.completed_by(outer)),
        (Some(entry), None) | (None, Some(entry)) => Some(entry),
        (None, None) => read_inner(record, &UNPARSED_FIELDS, depth, decoder),
    }
}

/// Reads the first of these fields that holds the text of other records.
fn read_inner(record: JsonFields, names: &[&str], depth: u8, decoder: Decoder) -> Option<LogEntry> {
    names.iter().find_map(|name| {
        // An export from Logs Insights has parsed a message that was JSON.
        if let Some(parsed @ Value::Object(_)) = record.get(name)
            && *name == "@message"
        {
            return read_fields(JsonFields(parsed), depth + 1, decoder);
        }
        let texts = record.texts(name);
        let entries = texts
            .iter()
            .filter_map(|text| read_text(text, depth + 1, decoder));
        LogEntry::combined(entries)
    })
}

/// Reads a text record that lies inside `depth` others.
fn read_text(record: &str, depth: u8, decoder: Decoder) -> Option<LogEntry> {
    static JSON_OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\s*""#));
    let record = without_mark(record).trim();
    // JSON may follow a syslog header.
    let json_start = JSON_OPENING
        .find(record)
        .map_or(record.len(), |opening| opening.start());
    if let Some(format) = first_marked_format(record, json_start) {
        return format.read_all(record, decoder);
    }
    let document = json::parse(&record[json_start..]).ok()?;
    read_fields(JsonFields(&document), depth, decoder)
}

/// The format whose marker comes first in a record, if one starts before the offset `limit`.
///
/// A client can imitate any marker, but only after the logger has written its own.
fn first_marked_format(record: &str, mut limit: usize) -> Option<&'static TextFormat> {
    let mut first = None;
    for format in TEXT {
        if let Some(marker) = format.marker.find(record)
            && marker.start() < limit
        {
            limit = marker.start();
            first = Some(format);
        }
    }
    first
}
