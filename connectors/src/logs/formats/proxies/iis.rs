//! IIS's W3C log: a line by itself, or a row whose columns are named by the log's `#Fields:` line,
//! by Splunk or by Log Analytics.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Fidelity, Part};
use serde_json::Map;

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::formats::TextFormat;
use crate::record::{JsonFields, pattern};

pub const FORMAT: TextFormat = TextFormat {
    marker: &LINE,
    has_record_per_line: true,
    read: |line, _| read_line(line),
};

/// The columns, without the punctuation in their names, which each source writes in its own way.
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

/// A line, with a group for each column that is read.
///
/// IIS can leave columns out but never reorders them, so these are found without `#Fields:`.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?<time>[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}) (?:\S+ ){0,3}?",
        r"(?<csmethod>[A-Z]+) (?<csuristem>/\S*) (?<csuriquery>\S+)",
        r"(?: [0-9]+ \S+ (?<cip>\S+)(?: HTTP/\S+)? (?<csuseragent>\S+)",
        r"(?: \S+){0,3}? (?<scstatus>[0-9]{3})(?: |$))?",
    ))
});

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let columns = record.0.as_object()?;
    // Most records are of other formats, and the first letter rules most names out cheaply.
    let is_path = |name: &String| name.starts_with(['c', 'C']) && plain_name(name) == "csuristem";
    if !columns.keys().any(is_path) {
        return None;
    }
    let mut row = Map::new();
    for (name, value) in columns {
        row.insert(plain_name(name), value.clone());
    }
    let mut entry = COLUMNS.read(JsonFields(&row.into()));
    if let (Some(date), Some(time)) = (record.first(&["date"]), record.first(&["time"])) {
        entry.time = Some(format!("{date} {time}"));
    }
    if let Some(request) = &mut entry.request {
        request.mark(Part::Path, Fidelity::Decoded);
        // IIS writes a space in a header as a plus, so a real plus cannot be told from one.
        for (_, value) in request.headers.iter_mut().flatten() {
            *value = value.replace('+', " ");
        }
        request.mark(Part::Headers, Fidelity::Altered);
    }
    Some(entry)
}

/// A column's name in lower case, with only its letters and digits.
fn plain_name(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

fn read_line(line: &str) -> Option<LogEntry> {
    let found = LINE.captures(line)?;
    let mut row = Map::new();
    for name in LINE.capture_names().flatten() {
        if let Some(value) = found.name(name) {
            row.insert(name.to_owned(), value.as_str().into());
        }
    }
    read(JsonFields(&row.into()))
}
