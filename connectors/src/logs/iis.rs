//! IIS's W3C log: a row named by its `#Fields:` line, by Splunk or by Log Analytics, or a line by itself.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::{Fidelity, Part};
use serde_json::Value;

use super::columns::Columns;
use super::entry::Entry;
use super::{TextFormat, pattern};
use crate::fields::Fields;

pub const FORMAT: TextFormat = TextFormat {
    marker: &LINE,
    is_line: true,
    read: read_line,
};

/// Names have lost their punctuation, which each source writes in its own way.
const COLUMNS: Columns = Columns {
    time: &["timegenerated", "time"],
    source_ip: &["cip"],
    status: &["scstatus"],
    method: &["csmethod"],
    path: &["csuristem"],
    query: &["csuriquery"],
    headers: &[
        ("Host", &["cshost"]),
        ("User-Agent", &["csuseragent"]),
        ("Referer", &["csreferer"]),
        ("Cookie", &["cscookie"]),
    ],
    ..Columns::NONE
};

/// IIS can leave columns out but never reorders them, so these can be found without the `#Fields:` line.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?<time>[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}) (?:\S+ ){0,3}?(?<csmethod>[A-Z]+) (?<csuristem>/\S*) (?<csuriquery>\S+)",
        r"(?: [0-9]+ \S+ (?<cip>\S+)(?: HTTP/\S+)? (?<csuseragent>\S+)(?: \S+){0,3}? (?<scstatus>[0-9]{3})(?: |$))?",
    ))
});

pub fn read(record: Fields) -> Option<Entry> {
    let plain = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "")
    };
    let columns = record.0.as_object()?;
    columns
        .keys()
        .find(|name| name.starts_with(['c', 'C']) && plain(name) == "csuristem")?;
    let row: Value = columns
        .iter()
        .map(|(name, value)| (plain(name), value.clone()))
        .collect();
    let mut entry = COLUMNS.read(Fields(&row));
    if let (Some(date), Some(time)) = (record.first(&["date"]), record.first(&["time"])) {
        entry.time = Some(format!("{date} {time}"));
    }
    if let Some(request) = &mut entry.request {
        request.mark(Part::Path, Fidelity::Decoded);
        // It writes a space in a header as a plus, so a real plus cannot be told from one.
        request
            .headers
            .iter_mut()
            .flatten()
            .for_each(|(_, value)| *value = value.replace('+', " "));
        request.mark(Part::Headers, Fidelity::Altered);
    }
    Some(entry)
}

fn read_line(line: &str) -> Option<Entry> {
    let found = LINE.captures(line)?;
    let row = LINE
        .capture_names()
        .flatten()
        .map(|name| (name, found.name(name).map(|value| value.as_str())));
    read(Fields(&row.collect()))
}
