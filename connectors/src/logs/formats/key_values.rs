//! Makes a row of named fields from the `key=value` pairs of a line.

use sentinelsandbox_model::Fidelity;
use serde_json::{Map, Value};

use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, target};

/// Reads pairs as a row, with the reader of the product that wrote them.
///
/// A key that comes again with another value was imitated by the client. The longer value is then
/// kept, no part of the request counts as exact, and its outcome is unknown.
pub fn read_as_row(
    pairs: Vec<(&str, String)>,
    read_row: impl Fn(JsonFields) -> Option<LogEntry>,
) -> Option<LogEntry> {
    let mut row = Map::new();
    let mut is_imitated = false;
    for (key, value) in pairs {
        if let Some(Value::String(known)) = row.get(key) {
            is_imitated |= *known != value;
            if known.len() >= value.len() {
                continue;
            }
        }
        row.insert(key.to_owned(), value.into());
    }
    let mut entry = read_row(JsonFields(&row.into()))?;
    if is_imitated {
        entry.is_outcome_doubtful = true;
        if let Some(request) = &mut entry.request {
            target::mark_all(request, Fidelity::Altered);
        }
    }
    Some(entry)
}
