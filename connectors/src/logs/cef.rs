//! The Common Event Format. A line becomes a row under Sentinel's names for its header, for its product to read.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::entry::Entry;
use super::{TextFormat, f5, imperva, pattern, wire};
use crate::fields::Fields;

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    is_line: false,
    read,
};
pub const VENDOR: &str = "DeviceVendor";

const HEADER: [&str; 6] = [
    VENDOR,
    "DeviceProduct",
    "DeviceVersion",
    "DeviceEventClassID",
    "Activity",
    "LogSeverity",
];

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"CEF: ?[0-9]\|{}",
        r"((?:[^|\\]|\\.)*)\|".repeat(HEADER.len())
    ))
});

fn read(line: &str) -> Option<Entry> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^| )([A-Za-z][A-Za-z0-9_.]*)="));
    let header = MARKER.captures(line)?;
    let extension = &line[header.get_match().end()..];
    let keys: Vec<_> = KEY.find_iter(extension).collect();
    let ends = keys
        .iter()
        .skip(1)
        .map(|next| next.start())
        .chain([extension.len()]);
    let pairs = keys.iter().zip(ends).map(|(key, end)| {
        (
            key.as_str().trim_matches([' ', '=']),
            &extension[key.end()..end],
        )
    });
    let named = HEADER
        .into_iter()
        .zip(header.iter().skip(1).flatten().map(|value| value.as_str()));
    let row = named
        .chain(pairs)
        .map(|(key, value)| (key, unescaped(value)));
    read_pairs(row, |row| f5::read(row).or_else(|| imperva::read(row)))
}

/// Reads keys and values as a row. A key that repeats was imitated by the client, so nothing in the row is exact.
pub fn read_pairs<'a>(
    pairs: impl Iterator<Item = (&'a str, String)>,
    read: impl Fn(Fields) -> Option<Entry>,
) -> Option<Entry> {
    let mut row = Map::new();
    let mut is_imitated = false;
    for (key, value) in pairs {
        let known = row.get(key).and_then(Value::as_str);
        is_imitated |= known.is_some_and(|known| known != value);
        if known.is_none_or(|known| known.len() < value.len()) {
            row.insert(key.to_owned(), value.into());
        }
    }
    let mut entry = read(Fields(&row.into()))?;
    entry
        .request
        .iter_mut()
        .filter(|_| is_imitated)
        .for_each(wire::distrust);
    Some(entry)
}

fn unescaped(value: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([=|\\rn])"));
    let plain = |escape: &Captures| escape[1].replace('r', "\r").replace('n', "\n");
    ESCAPE.replace_all(value, plain).into_owned()
}
