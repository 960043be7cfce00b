//! The Common Event Format, in which many WAFs write.
//!
//! A line becomes a row, with Sentinel's names for its header. F5's and Imperva's formats read their
//! own rows, and any other product's is read by the standard keys.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text_format::TextFormat;
use super::{barracuda, citrix, f5, fortiweb, imperva, key_values};
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{Decoder, JsonFields, pattern};

pub const FORMAT: TextFormat = TextFormat {
    marker: &HEADER,
    has_record_per_line: false,
    read,
};

/// The field of a row that says which vendor's product wrote it.
pub const VENDOR_FIELD: &str = "DeviceVendor";

const HEADER_FIELDS: [&str; 6] = [
    VENDOR_FIELD,
    "DeviceProduct",
    "DeviceVersion",
    "DeviceEventClassID",
    "Activity",
    "LogSeverity",
];

/// The field of a row that holds all that follows the header.
const EXTENSION_FIELD: &str = "Extension";

/// The standard keys, and the columns of Sentinel's `CommonSecurityLog` for them.
const STANDARD: Columns = Columns {
    time: &["rt", "start", "TimeGenerated"],
    source_ip: &["src", "SourceIP"],
    action: &["act", "DeviceAction"],
    status: &["outcome", "EventOutcome"],
    rule_id: &["DeviceEventClassID"],
    rule_name: &["Activity"],
    labels: &["cat", "DeviceEventCategory"],
    method: &["requestMethod", "method"],
    url: &["request", "RequestURL"],
    headers: &[
        ("Host", &["dhost", "DestinationHostName"]),
        ("User-Agent", &["requestClientApplication"]),
        ("Cookie", &["requestCookies"]),
    ],
    ..Columns::NONE
};

/// FortiWeb names the signature and its class in keys of its own choosing.
const FORTIWEB: Columns = Columns {
    rule_id: &["cs6", "DeviceCustomString6", "DeviceEventClassID"],
    rule_name: &["cs4", "DeviceCustomString4", "cat", "Activity"],
    ..STANDARD
};

/// Citrix has one class for all events, and names the check after it.
const CITRIX: Columns = Columns {
    rule_id: &["Activity"],
    ..STANDARD
};

/// Barracuda's access log names no rule, and has the query as its message.
const BARRACUDA_ACCESS: Columns = Columns {
    rule_id: &[],
    rule_name: &[],
    labels: &[],
    query: &["msg", "Message"],
    ..STANDARD
};

/// The header, with a group for each of its fields.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let fields = r"((?:[^|\\]|\\.)*)\|".repeat(HEADER_FIELDS.len());
    pattern(&format!(r"CEF: ?[0-9]\|{fields}"))
});

fn read(line: &str, decoder: Decoder) -> Option<LogEntry> {
    let header = HEADER.captures(line)?;
    let mut pairs = Vec::new();
    for (name, value) in HEADER_FIELDS
        .into_iter()
        .zip(header.iter().skip(1).flatten())
    {
        pairs.push((name, unescaped(value.as_str())));
    }
    let extension = &line[header.get_match().end()..];
    pairs.extend(extension_pairs(extension));
    pairs.push((EXTENSION_FIELD, unescaped(extension)));
    key_values::read_as_row(pairs, |row| {
        let known = f5::read(row, decoder).or_else(|| imperva::read(row));
        known.or_else(|| read_row(row))
    })
}

/// Reads a row by the standard keys, if it has a request.
pub fn read_row(row: JsonFields) -> Option<LogEntry> {
    let vendor = row.text(VENDOR_FIELD)?;
    if row.is("DeviceProduct", "FortiWeb") {
        let mut entry = FORTIWEB.read_if_any(row)?;
        fortiweb::finish(&mut entry, row.first(STANDARD.action));
        return Some(entry);
    }
    if vendor == "Citrix" {
        let mut entry = CITRIX.read_if_any(row)?;
        // Citrix may leave the `=` in its message unescaped, which splits the message into pairs.
        if let Some(message) = row.first(&[EXTENSION_FIELD, "Message"]) {
            entry.hits.extend(citrix::quoted_field(&message));
        }
        return Some(entry);
    }
    let mut entry = if vendor.starts_with("Barracuda") {
        read_barracuda_row(row)?
    } else {
        STANDARD.read_if_any(row)?
    };
    // Many products keep the query out of `request`, so a URL without one shows nothing.
    if let Some(request) = &mut entry.request {
        request.query.take_if(|query| query.is_empty());
    }
    Some(entry)
}

fn read_barracuda_row(row: JsonFields) -> Option<LogEntry> {
    let mut filled = row.0.as_object()?.clone();
    filled.retain(|_, value| *value != barracuda::NOTHING);
    let is_access = STANDARD.labels.iter().any(|name| row.is(name, "TR"));
    let columns = if is_access {
        BARRACUDA_ACCESS
    } else {
        STANDARD
    };
    columns.read_if_any(JsonFields(&filled.into()))
}

/// The `key=value` pairs after the header. A value may hold spaces, so it runs to the next key.
fn extension_pairs(extension: &str) -> Vec<(&str, String)> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^| )[A-Za-z][A-Za-z0-9_.]*="));
    let mut pairs = Vec::new();
    let mut keys = KEY.find_iter(extension).peekable();
    while let Some(key) = keys.next() {
        let end = keys.peek().map_or(extension.len(), |next| next.start());
        let name = key.as_str().trim_matches([' ', '=']);
        pairs.push((name, unescaped(&extension[key.end()..end])));
    }
    pairs
}

fn unescaped(value: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([=|\\rn])"));
    let plain = |escape: &Captures| match &escape[1] {
        "r" => "\r".to_owned(),
        "n" => "\n".to_owned(),
        itself => itself.to_owned(),
    };
    ESCAPE.replace_all(value, plain).into_owned()
}
