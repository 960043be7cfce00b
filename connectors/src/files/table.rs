//! Rows under a header: CSV with any common separator, and W3C logs under their `#Fields:` line.

use std::io::{Cursor, SeekFrom};

use serde_json::{Map, Value};

use super::records::Record;
use super::source::{Line, Source};
use crate::fields::Fields;
use crate::intake::{self, Reading};
use crate::logs;

const SEPARATORS: [u8; 4] = *b",;\t|";
const LONGEST_NAME: usize = 128;

pub struct Table {
    columns: Vec<String>,
    /// `None` for a W3C log, which has no quoting.
    parser: Option<Parser>,
}

/// A CSV reader that is given one record at a time, so that an unclosed quote cannot take the rest of the file.
struct Parser {
    separator: u8,
    /// Whether a space follows each separator.
    is_padded: bool,
    reader: csv::Reader<Cursor<Vec<u8>>>,
}

impl Table {
    /// The table that this line is the header of, if it names a column that alerts are read from.
    pub fn under(line: &str, reading: &Reading) -> Option<Self> {
        if let Some(names) = line.strip_prefix("#Fields:") {
            return Some(Self {
                columns: names.split_whitespace().map(str::to_owned).collect(),
                parser: None,
            });
        }
        let count = |separator: &u8| line.bytes().filter(|byte| byte == separator).count();
        let separator = SEPARATORS.into_iter().rev().max_by_key(count)?;
        let is_padded = line
            .split(char::from(separator))
            .skip(1)
            .all(|cell| cell.starts_with(' '));
        let mut parser = Parser::new(separator, is_padded);
        let columns: Vec<_> = parser
            .cells(line.as_bytes())
            .iter()
            .map(|cell| column_name(cell))
            .collect();
        let is_name = |name: &String| {
            name.len() <= LONGEST_NAME && !name.contains(['=', '"', '?']) && !name.starts_with('/')
        };
        let sample = named(&columns, std::iter::repeat("/".into())).into();
        let is_known = || {
            columns.iter().any(|name| logs::may_hold_record(name))
                || intake::alert_in(Fields(&sample), reading).is_some()
        };
        (columns.iter().all(is_name) && is_known()).then_some(Self {
            columns,
            parser: Some(parser),
        })
    }

    pub fn is_csv(&self) -> bool {
        self.parser.is_some()
    }

    /// Reads the row whose first line ends here. An empty row, or a header, gives no record.
    pub fn row(
        &mut self,
        source: &mut Source,
        first_end: usize,
        reading: &Reading,
    ) -> Option<Record> {
        let (cells, end) = match &mut self.parser {
            None => (
                Some(
                    source
                        .text(0, first_end)
                        .split_ascii_whitespace()
                        .map(str::to_owned)
                        .collect(),
                ),
                first_end,
            ),
            Some(parser) => {
                match parser
                    .record_end(source, first_end)
                    .map(|end| (parser.cells(source.bytes(0, end)), end))
                {
                    // A stray quote can join two rows into one that does not fit.
                    Some((cells, end)) if end == first_end || fits(&cells, self.columns.len()) => {
                        (Some(cells), end)
                    }
                    _ => (None, first_end),
                }
            }
        };
        let is_odd = cells
            .as_ref()
            .is_some_and(|cells| cells.len() != self.columns.len());
        let next_table = is_odd
            .then(|| Self::under(source.text(0, first_end).trim(), reading))
            .flatten();
        source.skip(end);
        if let Some(table) = next_table {
            *self = table;
            return None;
        }
        cells.map_or_else(
            || {
                Some(Record::Bad(
                    "a quote in this row is never closed".to_owned(),
                ))
            },
            |cells| self.record(cells),
        )
    }

    fn record(&self, cells: Vec<String>) -> Option<Record> {
        let is_header = cells
            .iter()
            .map(|cell| column_name(cell))
            .eq(self.columns.iter().cloned());
        if is_header || cells.iter().all(|cell| cell.trim().is_empty()) {
            return None;
        }
        if !fits(&cells, self.columns.len()) {
            let (found, expected) = (cells.len(), self.columns.len());
            return Some(Record::Bad(format!(
                "the row has {found} fields, but its header has {expected}"
            )));
        }
        let is_lossy = cells
            .iter()
            .any(|cell| cell.contains(char::REPLACEMENT_CHARACTER));
        let mut row = named(&self.columns, cells.into_iter().map(Value::from));
        // Splunk lists a field's several values again in a column of their own, as `$a$;$b$`.
        for column in &self.columns {
            let Some(name) = column.strip_prefix("__mv_") else {
                continue;
            };
            let listed = row.remove(column).unwrap_or_default();
            if let Some(values) = listed
                .as_str()
                .and_then(|list| list.strip_prefix('$')?.strip_suffix('$'))
            {
                row.insert(
                    name.to_owned(),
                    values
                        .split("$;$")
                        .map(|value| value.replace("$$", "$"))
                        .collect(),
                );
            }
        }
        Some(Record::Document {
            document: row.into(),
            is_lossy,
        })
    }
}

impl Parser {
    fn new(separator: u8, is_padded: bool) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .terminator(csv::Terminator::Any(b'\n'));
        Self {
            separator,
            is_padded,
            reader: builder.from_reader(Cursor::default()),
        }
    }

    fn cells(&mut self, record: &[u8]) -> Vec<String> {
        let length = record
            .iter()
            .rposition(|byte| !b"\r\n".contains(byte))
            .map_or(0, |last| last + 1);
        let mut quoting = Quoting::START;
        let unpadded = record[..length]
            .iter()
            .copied()
            .filter(|byte| quoting.keeps(*byte, self))
            .collect();
        *self.reader.get_mut() = Cursor::new(unpadded);
        let mut cells = csv::ByteRecord::new();
        let rewound = self
            .reader
            .seek_raw(SeekFrom::Start(0), csv::Position::new());
        match rewound.and_then(|()| self.reader.read_byte_record(&mut cells)) {
            Ok(_) => cells
                .iter()
                .map(|cell| String::from_utf8_lossy(cell).into_owned())
                .collect(),
            Err(_) => Vec::new(),
        }
    }

    /// The end of the first line that leaves no quoted field open.
    fn record_end(&self, source: &mut Source, mut end: usize) -> Option<usize> {
        let (mut start, mut quoting) = (0, Quoting::START);
        loop {
            for byte in source.bytes(start, end) {
                quoting.keeps(*byte, self);
            }
            if !quoting.is_open {
                return Some(end);
            }
            let Line::EndsAt(next) = source.line_at(end) else {
                return None;
            };
            (start, end) = (end, next);
        }
    }
}

/// Where a CSV record stands after the bytes so far.
struct Quoting {
    is_open: bool,
    can_open: bool,
    follows_separator: bool,
}

impl Quoting {
    const START: Self = Self {
        is_open: false,
        can_open: true,
        follows_separator: false,
    };

    /// Takes the next byte, and says whether it is more than padding.
    fn keeps(&mut self, byte: u8, parser: &Parser) -> bool {
        let is_padding = parser.is_padded && self.follows_separator && byte == b' ';
        let is_quote = byte == b'"' && (self.is_open || self.can_open);
        self.is_open ^= is_quote;
        self.follows_separator = !self.is_open && byte == parser.separator;
        self.can_open = is_quote || is_padding || self.follows_separator;
        !is_padding
    }
}

/// A row under its columns' names. A name in words stands for both `uri_path` and `RequestUri`.
fn named(columns: &[String], cells: impl Iterator<Item = Value>) -> Map<String, Value> {
    let mut row = Map::new();
    for (name, cell) in columns
        .iter()
        .zip(cells)
        .filter(|(name, _)| !name.is_empty())
    {
        if name.contains(' ') {
            row.insert(name.replace(' ', ""), cell.clone());
        }
        row.insert(name.replace(' ', "_"), cell);
    }
    row
}

/// Spreadsheets add empty cells to the end of a row.
fn fits(cells: &[String], columns: usize) -> bool {
    cells
        .get(columns..)
        .is_some_and(|extra| extra.iter().all(String::is_empty))
}

/// Log Analytics adds a time's zone to its name, as in `TimeGenerated [UTC]`.
fn column_name(cell: &str) -> String {
    let name = cell.trim().trim_start_matches('\u{feff}').trim_matches('"');
    name.split_once(" [")
        .map_or(name, |(name, _)| name)
        .to_owned()
}
