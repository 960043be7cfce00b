//! The Common Event Format, in which F5 and Imperva write.
//!
//! A line becomes a row, with Sentinel's names for its header, and the product's format reads that.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text_format::TextFormat;
use super::{f5, imperva, key_values};
use crate::logs::entry::LogEntry;
use crate::record::{Decoder, pattern};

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
    pairs.extend(extension_pairs(&line[header.get_match().end()..]));
    key_values::read_as_row(pairs, |row| {
        f5::read(row, decoder).or_else(|| imperva::read(row))
    })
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
