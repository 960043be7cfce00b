//! Finds the JSON records of a file. It steps into arrays, to read their records one at a time.

use super::record::{Document, FileRecord, MAX_RECORD_BYTES};
use super::source::Source;
use crate::record::Decoder;
use crate::record::json::{self, Boundary, BoundaryScanner, MAX_DEPTH};

/// The keys of wrappers that are stepped into as arrays are, when the key is their first.
/// Any other wrapper is read whole.
const STREAMED_KEYS: [&[u8]; 2] = [b"\"records\"", b"\"value\""];

/// The reader of a file's JSON, which knows the arrays that the position is in.
#[derive(Default)]
pub struct JsonRecords {
    /// The outermost comes first.
    open_arrays: Vec<OpenArray>,
}

struct OpenArray {
    /// The line that it starts on.
    line: u64,
    /// How many objects of a wrapper it is in. The rest of those follows it.
    wrapper_depth: usize,
}

/// Where the document at the position ends.
enum DocumentEnd {
    At(usize),
    /// It is longer than a record may be, and the source has been moved past it.
    TooFar,
    /// It is cut or malformed.
    Never,
}

impl JsonRecords {
    /// Whether the source is at JSON, and not at a line of text that starts with a bracket.
    pub fn is_next(&self, source: &mut Source) -> bool {
        if !self.open_arrays.is_empty() {
            return true;
        }
        match source.byte(0) {
            Some(b'{') => true,
            Some(b'[') => {
                let first = source.after_space(1);
                matches!(source.byte(first), Some(b'{' | b'[' | b']' | b'"'))
            }
            _ => false,
        }
    }

    /// Reads one record, or passes one piece of the framing round records and gives `None`.
    pub fn step(&mut self, source: &mut Source) -> Option<FileRecord> {
        if self.enter_array(source) {
            return None;
        }
        match source.byte(0)? {
            b']' => self.leave_array(source),
            b'{' | b'[' | b'"' => Some(match document_end(source, 0) {
                DocumentEnd::At(end) => take_document(source, end),
                DocumentEnd::TooFar => FileRecord::too_long(),
                DocumentEnd::Never => self.skip_broken(source),
            }),
            _ => {
                while source.byte(0).is_some_and(|byte| !b",]\n".contains(&byte)) {
                    source.skip(1);
                }
                Some(FileRecord::bad("an element of the array is not a record"))
            }
        }
    }

    /// At the end of the file, reports an array that is still open, since it may have lost records.
    pub fn finish(&mut self) -> Option<FileRecord> {
        let line = self.open_arrays.first()?.line;
        self.open_arrays.clear();
        Some(FileRecord::Bad(format!(
            "the file ends inside the array that starts on line {line}, so it may be cut"
        )))
    }

    /// Passes the opening of an array or of a streamed wrapper, and says whether there was one.
    fn enter_array(&mut self, source: &mut Source) -> bool {
        if self.open_arrays.len() >= MAX_DEPTH {
            return false;
        }
        let (length, wrapper_depth) = if source.byte(0) == Some(b'[') {
            (1, 0)
        } else if let Some(length) = wrapper_opening_length(source) {
            (length, 1)
        } else if let Some(length) = har_opening_length(source) {
            (length, 2)
        } else {
            return false;
        };
        self.open_arrays.push(OpenArray {
            line: source.line,
            wrapper_depth,
        });
        source.skip(length);
        true
    }

    /// Passes an array's closing bracket, and the rest of its wrapper if it has one.
    fn leave_array(&mut self, source: &mut Source) -> Option<FileRecord> {
        source.skip(1);
        let depth = self.open_arrays.pop()?.wrapper_depth;
        if depth == 0 {
            return None;
        }
        // What follows the records, such as a link to the next page, is no record.
        match document_end(source, depth) {
            DocumentEnd::At(end) => {
                source.skip(end);
                None
            }
            DocumentEnd::TooFar => Some(FileRecord::too_long()),
            DocumentEnd::Never => Some(self.skip_broken(source)),
        }
    }

    /// Passes a document that never closes: its first line, and the lines indented under it.
    fn skip_broken(&mut self, source: &mut Source) -> FileRecord {
        let first_column = source.column;
        let mut last_line = source.line;
        // An array that opened on this line is taken to have been cut with it.
        self.open_arrays.retain(|array| array.line != last_line);
        source.skip_line();
        loop {
            let indent = indent(source);
            match source.byte(indent) {
                Some(b'}') if indent <= first_column => {
                    last_line = source.line;
                    source.skip(indent + 1);
                    break;
                }
                Some(first) if first == b'"' || indent > first_column => {
                    last_line = source.line;
                    source.skip_line();
                }
                _ => break,
            }
        }
        FileRecord::Bad(format!(
            "the JSON is cut or malformed, and was passed over to the end of line {last_line}"
        ))
    }
}

/// How many spaces and tabs are at the position.
fn indent(source: &mut Source) -> usize {
    (0..MAX_RECORD_BYTES)
        .take_while(|offset| matches!(source.byte(*offset), Some(b' ' | b'\t')))
        .count()
}

/// The length of `{"records": [`, or of another streamed wrapper's opening, if one is next.
fn wrapper_opening_length(source: &mut Source) -> Option<usize> {
    STREAMED_KEYS
        .iter()
        .find_map(|key| after_tokens(source, 0, &[b"{", key, b":", b"["]))
}

/// The length of a HAR file up to the opening of its entries, if one is next. The responses in its
/// entries often make it longer than one record may be.
fn har_opening_length(source: &mut Source) -> Option<usize> {
    let start = after_tokens(source, 0, &[b"{", b"\"log\"", b":", b"{"])?;
    let mut scanner = BoundaryScanner::at_depth(1);
    for offset in start..MAX_RECORD_BYTES {
        let byte = source.byte(offset)?;
        // Inside a string its quotes would be escaped, so this is a key.
        if byte == b'"'
            && let Some(end) = after_tokens(source, offset, &[b"\"entries\"", b":", b"["])
        {
            return Some(end);
        }
        if scanner.scan(&[byte]).is_some() {
            break;
        }
    }
    None
}

/// The offset after these tokens, if they come next from `offset`, with any space between them.
fn after_tokens(source: &mut Source, mut offset: usize, tokens: &[&[u8]]) -> Option<usize> {
    for token in tokens {
        let start = source.after_space(offset);
        offset = source.after(start, token)?;
    }
    Some(offset)
}

/// Scans from the position, which is inside `depth` brackets, to where they all close.
///
/// A document that proves too long is passed as it is scanned, so that it is never held.
fn document_end(source: &mut Source, depth: usize) -> DocumentEnd {
    let mut scanner = BoundaryScanner::at_depth(depth);
    let mut is_too_long = false;
    let mut end = 0;
    while let Some(bytes) = source.at_hand(end) {
        let boundary = scanner.scan(bytes);
        end += match boundary {
            Some(Boundary::Closed(offset) | Boundary::Broken(offset)) => offset,
            None => bytes.len(),
        };
        is_too_long |= end > MAX_RECORD_BYTES;
        if is_too_long {
            source.skip(end);
            end = 0;
        }
        match boundary {
            Some(Boundary::Closed(_)) if is_too_long => return DocumentEnd::TooFar,
            Some(Boundary::Closed(_)) => return DocumentEnd::At(end),
            Some(Boundary::Broken(_)) => break,
            None => {}
        }
    }
    DocumentEnd::Never
}

/// Parses the document that ends at `end`, and moves the source past it.
fn take_document(source: &mut Source, end: usize) -> FileRecord {
    let record = match parse(source.bytes(0, end)) {
        Ok(document) => FileRecord::Document(document),
        Err(error) => FileRecord::Bad(format!("not valid JSON: {error} of the record")),
    };
    source.skip(end);
    record
}

/// Parses the bytes of one document.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Document> {
    let mut document = Document {
        value: json::parse(&Decoder::Lossy.text(bytes))?,
        reversible: None,
        is_lossy: false,
    };
    if !Decoder::agree_on(bytes) {
        document.reversible = json::parse(&Decoder::Reversible.text(bytes)).ok();
        document.is_lossy = str::from_utf8(bytes).is_err();
    }
    Ok(document)
}
