//! The default access logs of Envoy, Envoy Gateway and Istio, as text and as JSON.

use std::sync::LazyLock;

use regex::Regex;

use super::access;
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::formats::TextFormat;
use crate::record::{Decoder, JsonFields, pattern};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: true,
    read: read_line,
};

const COLUMNS: Columns = Columns {
    id: &["request_id", "x-request-id"],
    time: &["start_time"],
    source_ip: &["downstream_remote_address"],
    status: &["response_code"],
    method: &["method"],
    url: &["x-envoy-origin-path", "x-envoy-original-path", "path"],
    headers: &[
        ("Host", &["authority", ":authority"]),
        ("User-Agent", &["user_agent", "user-agent"]),
        ("Referer", &["referer"]),
        ("X-Forwarded-For", &["x_forwarded_for", "x-forwarded-for"]),
    ],
    ..Columns::NONE
};

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\[(?<time>[0-9-]{10}T[0-9:.]+Z)\] ""#));
/// What follows that quote. Envoy escapes nothing, so a header runs to the fields after it.
static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?<request>\S+ \S+ \S+)" (?<status>[0-9]+) "#,
        r#"(?:.*? [-0-9]+ [-0-9]+ "(?<forwarded>.*?)" "(?<agent>.*)" "[^"]*" "(?<host>[^"]*)" "[^"]*")?"#,
        // Istio adds the cluster, two addresses of its own, and the client's.
        r"(?: \S+ \S+ \S+:[0-9]+ (?<client>\S+:[0-9]+) \S+ \S+$)?",
    ))
});

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if !is_envoy_record(record) {
        return None;
    }
    let mut entry = COLUMNS.read_if_any(record)?;
    entry.source_ip = entry.source_ip.map(access::client_ip);
    Some(entry)
}

/// Whether a record is of a plain TCP connection.
pub fn is_other_event(record: JsonFields) -> bool {
    is_envoy_record(record) && record.is("response_code", "0") && !record.has("method")
}

fn is_envoy_record(record: JsonFields) -> bool {
    record.has("response_code") && record.has_any(&["start_time", "response_flags"])
}

fn read_line(line: &str, _: Decoder) -> Option<LogEntry> {
    let opening = OPENING.captures(line)?;
    let fields = FIELDS.captures(&line[opening.get_match().end()..])?;
    let field = |name| Some(fields.name(name)?.as_str().to_owned());
    // A plain TCP connection has a dash for each part of the request line.
    let request_line = field("request").filter(|line| line != "- - -")?;
    let headers = [
        ("Host", field("host")),
        ("User-Agent", field("agent")),
        ("X-Forwarded-For", field("forwarded")),
    ];
    Some(LogEntry {
        time: Some(opening["time"].to_owned()),
        source_ip: field("client").map(access::client_ip),
        status: field("status"),
        ..access::entry_for(request_line, headers)
    })
}
