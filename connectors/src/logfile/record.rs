//! One record of a file, as it is handed from the code that finds it to the code that reads it.

use serde_json::Value;

use crate::logs::Logged;

/// The size of the largest record that is read. An array or a table may be of any size.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// The problem with a record that is in no known format.
pub const UNKNOWN_FORMAT: &str = "not an alert, a known log format or a table's header. docs/log-formats.md lists them, and a field map reads other JSON and CSV";

/// A record that gave no alert. The rest of its file is still read.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BadRecord {
    /// The line that the record starts on, counted from 1.
    pub line: u64,
    /// What is wrong with it. This never quotes request text.
    pub problem: String,
}

/// One record of a file.
pub enum FileRecord {
    /// A JSON document or a table's row, which has yet to be read.
    Document(Document),
    /// A record of a text log. Only reading it shows that it is one, so it has been read.
    Text(Box<Logged>),
    /// A record that cannot be read, and why.
    Bad(String),
}

/// A JSON document, or a table's row as an object.
pub struct Document {
    /// The document, by the lossy decoder.
    pub value: Value,
    /// The document by the reversible decoder, unless that gives the same.
    pub reversible: Option<Value>,
    /// Whether `value` has lost bytes that were not UTF-8.
    pub is_lossy: bool,
}

impl FileRecord {
    pub fn bad(problem: &str) -> Self {
        Self::Bad(problem.to_owned())
    }

    pub fn too_long() -> Self {
        let mebibytes = MAX_RECORD_BYTES >> 20;
        Self::Bad(format!(
            "the record is longer than the limit of {mebibytes} MiB"
        ))
    }
}
