//! What a log format whose records are text must say of itself.

use std::sync::LazyLock;

use regex::Regex;

use crate::logs::entry::LogEntry;
use crate::record::Decoder;

/// How to recognise and read the records of one text format.
pub struct TextFormat {
    /// A pattern that every record matches ahead of any of a client's text.
    pub marker: &'static LazyLock<Regex>,
    /// Whether each line that has the marker starts a record.
    pub has_record_per_line: bool,
    /// Reads one record.
    pub read: fn(&str, Decoder) -> Option<LogEntry>,
}

impl TextFormat {
    /// One entry for all the records in a text.
    pub fn read_all(&self, text: &str, decoder: Decoder) -> Option<LogEntry> {
        if !self.has_record_per_line {
            return (self.read)(text, decoder);
        }
        let starts = self.record_starts(text);
        let mut entries = Vec::new();
        for (position, start) in starts.iter().enumerate() {
            let end = starts.get(position + 1).copied().unwrap_or(text.len());
            if let Some(entry) = (self.read)(text[*start..end].trim_end(), decoder) {
                entries.push(entry);
            }
        }
        LogEntry::combined(entries)
    }

    /// The offset of each line that has the marker. A line without it continues the one before.
    fn record_starts(&self, text: &str) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            if self.marker.is_match(line) {
                starts.push(offset);
            }
            offset += line.len();
        }
        starts
    }
}
