//! F5 ASM and F5 WAF for NGINX: key-value syslog, the Splunk profile, telemetry JSON and CEF.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Fidelity, Part, Request};

use super::key_values;
use super::text_format::TextFormat;
use crate::logs::entry::{LogEntry, is_blocking};
use crate::logs::hit::RuleHit;
use crate::record::{Decoder, JsonFields, escapes, pattern, wire};

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    has_record_per_line: false,
    read: read_line,
};

/// The ways in which a copy of a request may end its lines: escaped twice, once or not at all.
const LINE_ENDS: [&str; 4] = [r"\\r\\n", r"\r\n", "\r\n", "\n"];
/// How syslog writes the carriage return that ends a record.
const SYSLOG_RETURN: &str = "#015";
/// What F5 writes in a field that has no value.
const NO_VALUE: &str = "N/A";

static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"ASM: ?[a-z0-9_]+=|attack_type=""#));

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    let is_telemetry = record.has("attack_type") && record.has("ip_client");
    if !(is_cef(record) || is_telemetry || record.has("support_id")) {
        return None;
    }
    let action = field(
        record,
        &["request_status", "req_status", "act", "DeviceAction"],
    );
    Some(LogEntry {
        id: field(record, &["support_id", "externalId"]),
        time: field(record, &["date_time", "rt", "TimeGenerated"]),
        source_ip: field(record, &["ip_client", "src", "SourceIP"]),
        blocked: is_blocking(action),
        status: field(
            record,
            &["response_code", "resp_code", "cn1", "DeviceCustomNumber1"],
        ),
        request: request(record, decoder),
        hits: hits(record),
        is_piece: false,
        is_outcome_doubtful: false,
    })
}

fn is_cef(record: JsonFields) -> bool {
    record.is("DeviceVendor", "F5")
}

/// The first of these fields that has a value.
fn field(record: JsonFields, names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| record.first(&[name]))
        .find(|value| value != NO_VALUE)
}

/// A hit for each kind of attack that the record lists.
fn hits(record: JsonFields) -> Vec<RuleHit> {
    let id = field(record, &["sig_ids", "DeviceEventClassID"]);
    let name = field(record, &["sig_names", "violations", "Activity"]);
    let kinds = field(record, &["attack_type", "cs4", "DeviceCustomString4"]).unwrap_or_default();
    kinds
        .split(',')
        .filter_map(|kind| RuleHit::if_any(id.clone(), name.clone(), &[kind.to_owned()]))
        .collect()
}

fn request(record: JsonFields, decoder: Decoder) -> Option<Request> {
    let copy = if is_cef(record) {
        field(record, &["cs3", "DeviceCustomString3"])
    } else {
        field(record, &["request", "req"])
    };
    let mut request = match copy
        .as_deref()
        .and_then(|copy| copied_request(copy, decoder))
    {
        Some(request) => request,
        None => request_from_fields(record, copy, decoder)?,
    };
    if let Some(encoded) = field(record, &["request_body_base64"])
        && let Some(body) = escapes::from_base64(&encoded, decoder)
    {
        request.body = Some(body);
    }
    if let Some(is_cut) = field(record, &["is_truncated", "is_trunct"])
        && !["no", "false", "0"].contains(&is_cut.to_lowercase().as_str())
    {
        request.mark(Part::Body, Fidelity::Cut);
    }
    Some(request)
}

/// The request in F5's copy of its text, which is often cut with no mark.
pub fn copied_request(copy: &str, decoder: Decoder) -> Option<Request> {
    let copy = copy.trim_end_matches(SYSLOG_RETURN);
    wire::whole_request(copy, line_end(copy), decoder)
}

/// The request of a record whose copy is absent, or starts after the request line.
fn request_from_fields(
    record: JsonFields,
    copy: Option<String>,
    decoder: Decoder,
) -> Option<Request> {
    let path = if is_cef(record) {
        field(record, &["request", "RequestURL"])?
    } else {
        field(record, &["uri"])?
    };
    let mut request = wire::request_to(field(record, &["method", "requestMethod"]), &path);
    // F5 resolves dot segments and escapes in this field.
    request.mark(Part::Path, Fidelity::Altered);
    request.query = record
        .text("query_string")
        .or_else(|| record.text("query_str"));
    if request.query.as_deref() == Some(NO_VALUE) {
        request.query = Some(String::new());
    }
    if let Some(rest) = copy.or_else(|| field(record, &["headers"])) {
        wire::set_headers_and_body(&mut request, &rest, line_end(&rest), decoder);
    }
    Some(request)
}

/// The line end that follows the request line, which a client cannot choose.
fn line_end(text: &str) -> &'static str {
    let from_version = &text[text.find(" HTTP/").unwrap_or(0)..];
    LINE_ENDS
        .into_iter()
        .min_by_key(|end| from_version.find(end).unwrap_or(usize::MAX))
        .unwrap_or("\n")
}

fn read_line(line: &str, decoder: Decoder) -> Option<LogEntry> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[, ]*[a-z0-9_]+="));
    let mut rest = line[MARKER.find(line)?.start()..]
        .trim_start_matches("ASM:")
        .trim_end_matches(SYSLOG_RETURN);
    // Only the Splunk profile escapes a quote in a value, by doubling it.
    let doubles_quotes = rest.starts_with("f5_asm=");

    let mut pairs = Vec::new();
    while let Some(key) = KEY.find(rest) {
        let (value, following) = split_value(&rest[key.end()..], doubles_quotes);
        let value = if doubles_quotes {
            value.replace("\"\"", "\"")
        } else {
            value.to_owned()
        };
        pairs.push((key.as_str().trim_matches([',', ' ', '=']), value));
        rest = following.trim_start_matches('"');
    }
    key_values::read_as_row(pairs, |row| read(row, decoder))
}

/// The value at the start of a text, without its opening quote, and what follows it.
fn split_value(text: &str, doubles_quotes: bool) -> (&str, &str) {
    static UP_TO_LONE_QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:[^"]|"")*"#));
    static QUOTE_BEFORE_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:,[a-z0-9_]+=|$)"#));
    let Some(quoted) = text.strip_prefix('"') else {
        return text.split_at(text.find(',').unwrap_or(text.len()));
    };
    let end = if doubles_quotes {
        UP_TO_LONE_QUOTE.find(quoted).map(|value| value.end())
    } else {
        QUOTE_BEFORE_KEY.find(quoted).map(|quote| quote.start())
    };
    quoted.split_at(end.unwrap_or(quoted.len()))
}
