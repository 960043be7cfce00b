//! Splits one CSV record into its cells.
//!
//! The parser is given one line at a time, and starts afresh for each record. So an unclosed quote
//! costs its own row, and cannot take the rest of the file.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

use super::source::{LineEnd, Source};

/// The separators that are tried. Of two that are equally common in a header, the earlier wins.
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// The bytes of each cell of a row, without their quotes.
pub type Cells = Vec<Vec<u8>>;

/// The parser for one table.
pub struct CsvParser {
    reader: Box<Reader>,
    /// Whether a space follows each separator, as people type CSV.
    is_padded: bool,
    /// The cells of the record so far that have ended.
    cells: Cells,
    /// The cell that has yet to end.
    cell: Vec<u8>,
}

impl CsvParser {
    /// The parser for the table under this header, with the header's commonest separator.
    pub fn for_header(header: &str) -> Self {
        let mut separator = SEPARATORS[0];
        for candidate in SEPARATORS {
            if header.matches(candidate).count() > header.matches(separator).count() {
                separator = candidate;
            }
        }
        let reader = ReaderBuilder::new()
            .delimiter(separator as u8)
            .terminator(Terminator::Any(b'\n'))
            .build();
        Self {
            reader: Box::new(reader),
            is_padded: header
                .split(separator)
                .skip(1)
                .all(|cell| cell.starts_with(' ')),
            cells: Cells::new(),
            cell: Vec::new(),
        }
    }

    /// The cells of a header. A quote that it leaves open ends with the line.
    pub fn header(&mut self, line: &str) -> Cells {
        self.start_record();
        let (content, _) = split_line_end(line.as_bytes());
        if !self.feed(content) {
            self.end_cell();
        }
        std::mem::take(&mut self.cells)
    }

    /// The cells of the record whose first line ends at `first_end`, and the end of its last line.
    ///
    /// It is `None` if a quote is never closed.
    pub fn record(&mut self, source: &mut Source, first_end: usize) -> Option<(Cells, usize)> {
        self.start_record();
        let mut line_start = 0;
        let mut end = first_end;
        while !self.feed_line(source.bytes(line_start, end)) {
            let LineEnd::At(next_end) = source.line_end(end) else {
                return None;
            };
            line_start = end;
            end = next_end;
        }
        Some((std::mem::take(&mut self.cells), end))
    }

    fn start_record(&mut self) {
        self.reader.reset();
        self.cells.clear();
        self.cell.clear();
    }

    /// Parses one line, and says whether the record ends with it.
    fn feed_line(&mut self, line: &[u8]) -> bool {
        // The parser is shown a plain line feed, however the line ends, or if the file ends in it.
        let (content, line_end) = split_line_end(line);
        if self.feed(content) || self.feed(b"\n") {
            return true;
        }
        // The line ends inside a quote, so its own line end is part of the cell.
        self.cell.pop();
        self.cell.extend_from_slice(line_end);
        false
    }

    /// Parses bytes until they run out or the record ends, and says whether it has ended.
    fn feed(&mut self, mut input: &[u8]) -> bool {
        let mut output = [0; 256];
        while !input.is_empty() {
            let (result, read, written) = self.reader.read_field(input, &mut output);
            input = &input[read..];
            self.cell.extend_from_slice(&output[..written]);
            if let ReadFieldResult::Field { record_end } = result {
                self.end_cell();
                if record_end {
                    return true;
                }
                if self.is_padded {
                    input = input.strip_prefix(b" ").unwrap_or(input);
                }
            }
        }
        false
    }

    fn end_cell(&mut self) {
        self.cells.push(std::mem::take(&mut self.cell));
    }
}

/// A line's content, and the returns and the feed that end it.
fn split_line_end(line: &[u8]) -> (&[u8], &[u8]) {
    let ending = line
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b'\r' | b'\n'));
    line.split_at(line.len() - ending.count())
}
