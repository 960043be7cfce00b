//! Splits a file into records.
//!
//! Each record's first bytes decide how it is read, so one file can mix formats.

use std::collections::VecDeque;
use std::io::Cursor;

use serde_json::Value;

use super::format::FileFormat;
use super::json::JsonRecords;
use super::prefix::{self, Prefix};
use super::record::{Document, FileRecord, UNKNOWN_FORMAT};
use super::source::{LineEnd, Source};
use super::table::Table;
use super::{audit, multiline};
use crate::intake::Intake;
use crate::logs::{self, Logged};
use crate::record::{Decoder, bytes, json};

/// How many lines above a table's header are taken for its title.
const MAX_TITLE_LINES: usize = 10;
/// The byte order mark, which each of several files that were joined may start with.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// The byte that ends a DOS file.
const END_OF_FILE_MARK: u8 = 0x1a;
/// The byte that starts each document of a JSON text sequence.
const RECORD_SEPARATOR: u8 = 0x1e;
/// How many audit records of different writers may lie one inside another.
const MAX_INTERLEAVED: u8 = 8;
/// What a web page or a mail program may put in place of a space.
const NO_BREAK_SPACE: char = '\u{a0}';

/// The records of a file, each after the line that it starts on.
pub struct Records<'a> {
    source: Source<'a>,
    intake: Intake<'a>,
    format: FileFormat,
    json: JsonRecords,
    /// The table whose header was seen last.
    table: Option<Table>,
    /// The unknown lines at the top of the file, until a record or a header ends that part of it.
    /// They are a table's title if a header follows, and are bad records if not.
    title_lines: Option<Vec<u64>>,
    ready: VecDeque<(u64, FileRecord)>,
    /// The records that lay inside the last audit record, after the line that it starts on.
    strays: Option<(u64, Box<Records<'a>>)>,
    /// How many audit records these records lie inside.
    depth: u8,
}

impl Iterator for Records<'_> {
    type Item = (u64, FileRecord);

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            if let Some((line, strays)) = &mut self.strays
                && let Some((_, record)) = strays.next()
            {
                return Some((*line, record));
            }
            self.strays = None;
            self.skip_filler();
            if self.source.byte(0).is_none() {
                self.finish();
                break;
            }
            self.read_record();
        }
        self.ready.pop_front()
    }
}

impl<'a> Records<'a> {
    pub fn new(source: Source<'a>, intake: Intake<'a>, format: FileFormat) -> Self {
        Self {
            source,
            intake,
            format,
            json: JsonRecords::default(),
            table: None,
            title_lines: matches!(format, FileFormat::Auto | FileFormat::Csv).then(Vec::new),
            ready: VecDeque::new(),
            strays: None,
            depth: 0,
        }
    }

    fn is_in_csv(&self) -> bool {
        self.table.as_ref().is_some_and(Table::is_csv)
    }

    fn is_at_top(&self) -> bool {
        self.title_lines.is_some()
    }

    /// Passes what lies between records.
    fn skip_filler(&mut self) {
        while let Some(byte) = self.source.byte(0) {
            if let Some(end) = self.source.after(0, BYTE_ORDER_MARK) {
                self.source.skip(end);
            } else if self.is_filler(byte) {
                self.source.skip(1);
            } else {
                return;
            }
        }
    }

    /// Whether this byte, which is at the position, belongs to no record.
    fn is_filler(&mut self, byte: u8) -> bool {
        match byte {
            b'\r' | b'\n' | END_OF_FILE_MARK => true,
            // In CSV, a leading separator follows an empty cell.
            _ if self.is_in_csv() => false,
            b' ' | RECORD_SEPARATOR => true,
            // At the top of a file, a header may start with an unnamed column.
            b',' => !self.is_at_top(),
            b'\t' => !self.is_at_top() || self.source.column > 0 || self.is_indented_json(),
            _ => false,
        }
    }

    fn is_indented_json(&mut self) -> bool {
        let first = self.source.after_space(0);
        matches!(self.source.byte(first), Some(b'{' | b'['))
    }

    /// Reads what is at the position, and queues it if it is a record.
    fn read_record(&mut self) {
        let line = self.source.line;
        let may_be_json = matches!(self.format, FileFormat::Auto | FileFormat::Json);
        let is_json = may_be_json && !self.is_in_csv() && self.json.is_next(&mut self.source);
        let record = if let Some((prefix, token)) = self.audit_opening(is_json) {
            Some(self.read_audit_record(&prefix, &token))
        } else if is_json {
            self.report_title();
            self.json.step(&mut self.source)
        } else if self.format == FileFormat::Json {
            self.source.skip_line();
            Some(FileRecord::bad("not JSON"))
        } else {
            self.read_lines()
        };
        if let Some(record) = record {
            self.report_title();
            self.ready.push_back((line, record));
        }
    }

    /// The prefix and the token of the native audit record that opens at the position, if one does.
    fn audit_opening(&mut self, is_json: bool) -> Option<(Prefix, String)> {
        let may_open = if is_json {
            self.source.column == 0 && prefix::is_at_docker_boundary(&mut self.source)
        } else {
            self.table.is_none() && matches!(self.format, FileFormat::Auto | FileFormat::Text)
        };
        if may_open && let LineEnd::At(end) = self.source.line_end(0) {
            return Prefix::of_opening(&self.source.text(0, end));
        }
        None
    }

    /// Reads a native audit record, and keeps what other writers put inside it to be read next.
    fn read_audit_record(&mut self, prefix: &Prefix, token: &str) -> FileRecord {
        let line = self.source.line;
        if self.depth == MAX_INTERLEAVED {
            self.source.skip_line();
            return FileRecord::bad("too many audit records are written into one another");
        }
        let Some(gathered) = audit::take(&mut self.source, prefix, token) else {
            return FileRecord::too_long();
        };
        if !gathered.strays.is_empty() {
            let source = Source::new(Box::new(Cursor::new(gathered.strays)));
            let mut strays = Self::new(source, self.intake, self.format);
            strays.title_lines = None;
            strays.depth = self.depth + 1;
            self.strays = Some((line, Box::new(strays)));
        }
        read_log_record(&gathered.record, &Decoder::Lossy.text(&gathered.record))
            .unwrap_or_else(|| FileRecord::bad("the audit record is cut after its first boundary"))
    }

    /// Reads a table's row or a text record. Either may run over several lines.
    fn read_lines(&mut self) -> Option<FileRecord> {
        let first_end = match self.source.line_end(0) {
            LineEnd::At(end) => end,
            LineEnd::TooFar => {
                self.source.skip_line();
                return Some(FileRecord::too_long());
            }
            LineEnd::EndOfFile => {
                self.source.skip_line();
                return None;
            }
        };
        // A snippet that was copied from a ticket or a chat keeps its Markdown fence.
        if self.source.after(0, b"```").is_some() {
            self.source.skip(first_end);
            return None;
        }
        let is_directive = self.source.byte(0) == Some(b'#') && !self.is_in_csv();
        if !is_directive && let Some(table) = &mut self.table {
            return table.row(&mut self.source, first_end, self.intake);
        }

        if self.format == FileFormat::Csv {
            self.table = Some(Table::under_any(self.source.text(0, first_end).trim_end()));
            self.source.skip(first_end);
            return None;
        }

        let line = self.source.line;
        let end = multiline::record_end(&mut self.source, first_end);
        let mut record = self.source.bytes(0, end).to_vec();
        self.source.skip(end);
        while let Some(b'\r' | b'\n') = record.last() {
            record.pop();
        }
        self.read_text(&record, line)
    }

    /// Reads text that is neither JSON nor a row: a log's record, a header, a comment or a title.
    fn read_text(&mut self, record: &[u8], line: u64) -> Option<FileRecord> {
        let text = Decoder::Lossy.text(record);
        let quoted = json_string(&text);
        if quoted.is_none()
            && let Some(read) = read_log_record(record, &text)
        {
            return Some(read);
        }
        if logs::is_other_event(&Value::from(text.as_ref())) || text.trim().is_empty() {
            return None;
        }
        // Further down, a line that looks like a header could be a client's text.
        let is_named_header = self.format == FileFormat::Text && text.starts_with("#Fields:");
        let may_be_header = self.is_at_top() || self.table.is_some() || is_named_header;
        if may_be_header && let Some(table) = Table::under(&text, self.intake) {
            self.table = Some(table);
            self.title_lines = None;
            return None;
        }
        if let Some(value) = quoted.and_then(quoted_records) {
            return Some(FileRecord::Document(Document {
                value,
                reversible: json_string(&Decoder::Reversible.text(record)).and_then(quoted_records),
                is_lossy: text.contains(char::REPLACEMENT_CHARACTER),
            }));
        }
        // A field map is for JSON after a syslog header too.
        if !self.intake.reading.field_map.is_empty()
            && let Some(start) = record.iter().position(|byte| *byte == b'{')
            && let Ok(document) = super::json::parse(&record[start..])
        {
            return Some(FileRecord::Document(document));
        }
        if text.starts_with('#') || text.starts_with("//") {
            return None;
        }
        if let Some(title_lines) = &mut self.title_lines
            && title_lines.len() < MAX_TITLE_LINES
        {
            title_lines.push(line);
            return None;
        }
        Some(FileRecord::bad(UNKNOWN_FORMAT))
    }

    /// Reports the lines that were held back as a title, now that no header can follow them.
    fn report_title(&mut self) {
        for line in self.title_lines.take().unwrap_or_default() {
            self.ready
                .push_back((line, FileRecord::bad(UNKNOWN_FORMAT)));
        }
    }

    /// Reports what the end of the file has left unfinished.
    fn finish(&mut self) {
        self.report_title();
        let line = self.source.line;
        let open_array = self.json.finish();
        if let Some(error) = self.source.error.take() {
            let problem = format!("the rest cannot be read: {error}");
            self.ready.push_back((line, FileRecord::Bad(problem)));
        } else if let Some(record) = open_array {
            self.ready.push_back((line, record));
        }
    }
}

/// Reads a record of a text log, given as its bytes and as their lossy text.
fn read_log_record(record: &[u8], text: &str) -> Option<FileRecord> {
    let logged = logs::from_text(text, Decoder::Lossy);
    // The spaces are not put back, since those that the client sent cannot be told from the rest.
    if !has_request(logged.as_ref()) && text.contains(NO_BREAK_SPACE) {
        let respaced = logs::from_text(&text.replace(NO_BREAK_SPACE, " "), Decoder::Lossy);
        if has_request(respaced.as_ref()) {
            return Some(FileRecord::bad(
                "the record has non-breaking spaces (U+00A0) in place of spaces, as when it is copied from a web page. Use the original log, or replace them",
            ));
        }
    }
    let mut logged = logged?;
    bytes::restore([&mut logged.alert], || {
        let again = logs::from_text(&Decoder::Reversible.text(record), Decoder::Reversible)?;
        Some(vec![again.alert])
    });
    Some(FileRecord::Text(Box::new(logged)))
}

fn has_request(logged: Option<&Logged>) -> bool {
    logged.is_some_and(|logged| logged.alert.request.is_some())
}

/// What a line holds, if the whole line is one JSON string.
fn json_string(line: &str) -> Option<String> {
    if !line.starts_with('"') {
        return None;
    }
    match json::parse(line) {
        Ok(Value::String(text)) => Some(text),
        _ => None,
    }
}

/// The records in a JSON string: documents that a template has quoted, or a line of a log.
fn quoted_records(text: String) -> Option<Value> {
    if let Ok(documents) = json::split(&text)
        && documents.iter().any(Value::is_object)
    {
        return Some(Value::Array(documents));
    }
    logs::from_text(&text, Decoder::Lossy)?;
    Some(Value::String(text))
}
