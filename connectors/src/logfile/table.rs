//! Rows under a header: CSV with any common separator, and W3C logs under their `#Fields:` line.

use sentinelsandbox_encoding::text::without_mark;
use serde_json::{Map, Value};

use super::csv::{Cells, CsvParser};
use super::record::{Document, FileRecord};
use super::source::Source;
use crate::intake::Intake;
use crate::logs;
use crate::record::{Decoder, JsonFields};

/// The most bytes in a column's name.
const LONGEST_NAME: usize = 128;

/// A table whose header has been read.
pub struct Table {
    columns: Vec<String>,
    /// The parser for its rows. A W3C log has none, since spaces divide its cells and none is
    /// quoted.
    csv: Option<CsvParser>,
}

impl Table {
    /// The table that this line is the header of, if it names a column that alerts are read from.
    pub fn under(line: &str, intake: Intake) -> Option<Self> {
        if let Some(names) = line.strip_prefix("#Fields:") {
            return Some(Self {
                columns: names.split_whitespace().map(str::to_owned).collect(),
                csv: None,
            });
        }
        let table = Self::under_any(line);
        let is_header = table.columns.iter().all(|name| may_be_name(name));
        (is_header && table.may_hold_alerts(intake)).then_some(table)
    }

    /// The CSV table that has this line as its header, whatever its columns are.
    pub fn under_any(line: &str) -> Self {
        let mut csv = CsvParser::for_header(line);
        let cells = csv.header(line);
        Self {
            columns: cells.iter().map(|cell| column_name(cell)).collect(),
            csv: Some(csv),
        }
    }

    /// Whether a column may hold whole records, or a made-up row under this header gives an alert.
    fn may_hold_alerts(&self, intake: Intake) -> bool {
        if self.columns.iter().any(|name| logs::may_hold_record(name)) {
            return true;
        }
        let made_up = self.named(vec!["/".into(); self.columns.len()]);
        intake.alert_in(JsonFields(&made_up.into())).is_some()
    }

    pub fn is_csv(&self) -> bool {
        self.csv.is_some()
    }

    /// Reads the row whose first line ends at `first_end`. An empty row or a header gives no
    /// record.
    pub fn row(
        &mut self,
        source: &mut Source,
        first_end: usize,
        intake: Intake,
    ) -> Option<FileRecord> {
        let Some((cells, end)) = self.split_row(source, first_end) else {
            source.skip(first_end);
            return Some(FileRecord::bad("a quote in this row is never closed"));
        };
        // A row of another width may be the header of the next table.
        if cells.len() != self.columns.len()
            && let Some(next) = Self::under(source.text(0, first_end).trim(), intake)
        {
            source.skip(end);
            *self = next;
            return None;
        }
        source.skip(end);
        self.record(&cells)
    }

    /// A row's cells and its end, or `None` if it has a quote that is never closed.
    fn split_row(&mut self, source: &mut Source, first_end: usize) -> Option<(Cells, usize)> {
        let Some(csv) = &mut self.csv else {
            let words = source.bytes(0, first_end).split(u8::is_ascii_whitespace);
            let cells = words.filter(|word| !word.is_empty()).map(<[u8]>::to_vec);
            return Some((cells.collect(), first_end));
        };
        let (cells, end) = csv.record(source, first_end)?;
        // A stray quote can be closed by one in a later row, which joins them into one that does
        // not fit.
        if end != first_end && !self.fits(&cells) {
            return None;
        }
        Some((cells, end))
    }

    /// Whether a row has a cell for each column. Spreadsheets may add empty cells after those.
    fn fits(&self, cells: &Cells) -> bool {
        match cells.get(self.columns.len()..) {
            Some(extra) => extra.iter().all(Vec::is_empty),
            None => false,
        }
    }

    fn record(&self, cells: &Cells) -> Option<FileRecord> {
        let names = cells.iter().map(|cell| column_name(cell));
        let repeats_header = names.eq(self.columns.iter().map(String::as_str));
        let is_blank = cells
            .iter()
            .all(|cell| Decoder::Lossy.text(cell).trim().is_empty());
        if repeats_header || is_blank {
            return None;
        }
        if !self.fits(cells) {
            return Some(FileRecord::Bad(format!(
                "the row has {} fields, but its header has {}",
                cells.len(),
                self.columns.len()
            )));
        }
        let is_lossy = |cell: &Vec<u8>| {
            Decoder::Lossy
                .text(cell)
                .contains(char::REPLACEMENT_CHARACTER)
        };
        let mut document = Document {
            value: self.object(cells, Decoder::Lossy),
            reversible: None,
            is_lossy: cells.iter().any(is_lossy),
        };
        if !cells.iter().all(|cell| Decoder::agree_on(cell)) {
            document.reversible = Some(self.object(cells, Decoder::Reversible));
        }
        Some(FileRecord::Document(document))
    }

    /// A row as a JSON object.
    fn object(&self, cells: &Cells, decoder: Decoder) -> Value {
        let mut row = self.named(cells.iter().map(|cell| decoder.text(cell).into()).collect());
        // Splunk lists a field's several values again in a column of their own.
        for column in &self.columns {
            if let Some(name) = column.strip_prefix("__mv_")
                && let Some(Value::String(listed)) = row.remove(column)
                && let Some(values) = splunk_values(&listed)
            {
                row.insert(name.to_owned(), values);
            }
        }
        row.into()
    }

    /// Values under their columns' names.
    ///
    /// A name with spaces is given in two spellings, since schemas have both `uri_path` and
    /// `RequestUri`.
    fn named(&self, values: Vec<Value>) -> Map<String, Value> {
        let mut row = Map::new();
        for (name, value) in self.columns.iter().zip(values) {
            if name.is_empty() {
                continue;
            }
            if name.contains(' ') {
                row.insert(name.replace(' ', ""), value.clone());
            }
            row.insert(name.replace(' ', "_"), value);
        }
        row
    }
}

/// The values in Splunk's `$a$;$b$`, where a value's own dollar signs are doubled.
fn splunk_values(listed: &str) -> Option<Value> {
    let inner = listed.strip_prefix('$')?.strip_suffix('$')?;
    Some(
        inner
            .split("$;$")
            .map(|value| value.replace("$$", "$"))
            .collect(),
    )
}

/// The name in a header's cell. Log Analytics adds a zone to a time's: `TimeGenerated [UTC]`.
fn column_name(cell: &[u8]) -> String {
    let text = Decoder::Lossy.text(cell);
    let name = without_mark(text.trim()).trim_matches('"');
    match name.split_once(" [") {
        Some((without_zone, _)) => without_zone.to_owned(),
        None => name.to_owned(),
    }
}

/// Whether a cell could be a column's name, and is not plainly a request's text.
fn may_be_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME && !name.contains(['=', '"', '?']) && !name.starts_with('/')
}
