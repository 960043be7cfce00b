//! Splits a file into records. Each record's first bytes decide how it is read, so one file can mix formats.

use std::collections::VecDeque;

use sentinelsandbox_engine::Alert;
use serde_json::Value;

use super::documents::Documents;
use super::source::{Line, Source};
use super::table::Table;
use super::{MAX_RECORD_BYTES, multiline};
use crate::intake::Reading;
use crate::{documents, logs};

pub const UNKNOWN: &str =
    "not an alert, a known log format or a table's header; docs/log-formats.md lists them";

/// How many lines above a table's header are taken for its title.
const MOST_TITLE_LINES: usize = 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub enum Record {
    /// A JSON document or a table's row, and whether it had bytes that are not UTF-8.
    Document {
        document: Value,
        is_lossy: bool,
    },
    Alert {
        alert: Box<Alert>,
        is_piece: bool,
    },
    Bad(String),
}

pub fn too_long() -> Record {
    Record::Bad(format!(
        "the record is longer than the limit of {} MiB",
        MAX_RECORD_BYTES >> 20
    ))
}

pub struct Records<'a> {
    source: Source<'a>,
    reading: &'a Reading,
    documents: Documents,
    table: Option<Table>,
    /// Unknown lines at the top of the file. They are bad records unless a table's header follows.
    title: Option<Vec<u64>>,
    ready: VecDeque<(u64, Record)>,
}

impl<'a> Records<'a> {
    pub fn new(source: Source<'a>, reading: &'a Reading) -> Self {
        let (documents, ready) = (Documents::default(), VecDeque::new());
        Self {
            source,
            reading,
            documents,
            table: None,
            title: Some(Vec::new()),
            ready,
        }
    }

    fn is_in_csv(&self) -> bool {
        self.table.as_ref().is_some_and(Table::is_csv)
    }

    /// Passes what lies between records. In CSV a leading separator is an empty cell.
    fn skip_filler(&mut self) -> Option<()> {
        let filler: &[u8] = if self.is_in_csv() {
            b"\r\n\x1a"
        } else {
            b" \t\r\n\x1a\x1e"
        };
        loop {
            let first = self.source.byte(0)?;
            let follows_document = first == b',' && !self.is_in_csv() && self.title.is_none();
            match self.source.after(0, BYTE_ORDER_MARK) {
                Some(end) => self.source.skip(end),
                // A header can start with an unnamed column.
                None if first == b'\t'
                    && self.title.is_some()
                    && self.source.column == 0
                    && !self.is_indented_json() =>
                {
                    return Some(());
                }
                None if filler.contains(&first) || follows_document => self.source.skip(1),
                None => return Some(()),
            }
        }
    }

    fn is_indented_json(&mut self) -> bool {
        let first = self.source.after_space(0);
        matches!(self.source.byte(first), Some(b'{' | b'['))
    }

    fn read_line(&mut self) -> Option<Record> {
        let first_end = match self.source.line_at(0) {
            Line::EndsAt(end) => end,
            cut => {
                self.source.skip_line();
                return matches!(cut, Line::TooLong).then(too_long);
            }
        };
        // A snippet copied from a ticket or a chat keeps its fence.
        if self.source.after(0, b"```").is_some() {
            self.source.skip(first_end);
            return None;
        }
        let is_directive = self.source.byte(0) == Some(b'#') && !self.is_in_csv();
        if let Some(table) = self.table.as_mut().filter(|_| !is_directive) {
            return table.row(&mut self.source, first_end, self.reading);
        }
        let line = self.source.line;
        let Some(end) = multiline::record_end(&mut self.source, first_end) else {
            return Some(too_long());
        };
        let text = self.source.text(0, end).into_owned();
        self.source.skip(end);
        self.read_text(text.trim_end_matches(['\r', '\n']), line)
    }

    fn read_text(&mut self, text: &str, line: u64) -> Option<Record> {
        let quoted = text
            .starts_with('"')
            .then(|| logs::parse_json(text.as_bytes()).ok())
            .flatten();
        if let Some((alert, is_piece)) =
            logs::from_text_with_piece(text).filter(|_| quoted.is_none())
        {
            return Some(Record::Alert {
                alert: Box::new(alert),
                is_piece,
            });
        }
        if logs::is_chatter(&text.into()) || text.trim().is_empty() {
            return None;
        }
        // Further down, a line that looks like a header could be a client's text.
        let may_be_header = self.title.is_some() || self.table.is_some();
        if let Some(table) = may_be_header
            .then(|| Table::under(text, self.reading))
            .flatten()
        {
            (self.table, self.title) = (Some(table), None);
            return None;
        }
        match (quoted.and_then(unquoted), &mut self.title) {
            (Some(document), _) => Some(Record::Document {
                document,
                is_lossy: text.contains(char::REPLACEMENT_CHARACTER),
            }),
            _ if text.starts_with('#') || text.starts_with("//") => None,
            (_, Some(title)) if title.len() < MOST_TITLE_LINES => {
                title.push(line);
                None
            }
            _ => Some(Record::Bad(UNKNOWN.to_owned())),
        }
    }

    /// No header is coming, so the lines that were held back are reported.
    fn end_title(&mut self) {
        let lines = self.title.take().into_iter().flatten();
        self.ready
            .extend(lines.map(|line| (line, Record::Bad(UNKNOWN.to_owned()))));
    }
}

/// What a JSON string holds: a line of a log, or documents that a template has quoted.
fn unquoted(string: Value) -> Option<Value> {
    let text = string.as_str()?;
    let held = documents::split(text)
        .ok()
        .filter(|held| held.iter().any(Value::is_object));
    held.map(Value::Array)
        .or_else(|| logs::from_text(text).is_some().then(|| string.clone()))
}

impl Iterator for Records<'_> {
    /// A record, and the line that it starts on.
    type Item = (u64, Record);

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            if self.skip_filler().is_none() {
                self.end_title();
                let failure = self
                    .source
                    .error
                    .take()
                    .map(|error| format!("the rest cannot be read: {error}"));
                let last = failure.map(Record::Bad).or(self.documents.finish());
                self.ready
                    .extend(last.map(|record| (self.source.line, record)));
                break;
            }
            let line = self.source.line;
            let is_json = !self.is_in_csv() && self.documents.is_next(&mut self.source);
            let record = if is_json {
                self.documents.step(&mut self.source)
            } else {
                self.read_line()
            };
            if is_json || record.is_some() {
                self.end_title();
            }
            self.ready.extend(record.map(|record| (line, record)));
        }
        self.ready.pop_front()
    }
}
