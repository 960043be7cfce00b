//! Finds where each JSON document ends, and steps into arrays so that their records are read one at a time.

use super::MAX_RECORD_BYTES;
use super::records::{Record, too_long};
use super::source::Source;
use crate::logs;

/// Wrappers that hold nothing but records, when this is their first key. Any other is read whole.
const STREAMED: [&[u8]; 2] = [b"\"records\"", b"\"value\""];
const DEEPEST: usize = 128;

#[derive(Default)]
pub struct Documents {
    open: Vec<Array>,
}

struct Array {
    line: u64,
    is_wrapped: bool,
}

enum Scan {
    EndsAt(usize),
    TooLong,
    Broken,
}

impl Documents {
    /// Whether the source is at JSON, and not at a line of text that starts with a bracket.
    pub fn is_next(&self, source: &mut Source) -> bool {
        match source.byte(0) {
            Some(b'[') if self.open.is_empty() => {
                let first = source.after_space(1);
                matches!(source.byte(first), Some(b'{' | b'[' | b']' | b'"'))
            }
            first => first == Some(b'{') || !self.open.is_empty(),
        }
    }

    /// Reads one record, or passes one piece of the framing around records.
    pub fn step(&mut self, source: &mut Source) -> Option<Record> {
        let wrapper = wrapper_length(source);
        match source.byte(0)? {
            first if (first == b'[' || wrapper.is_some()) && self.open.len() < DEEPEST => {
                self.open.push(Array {
                    line: source.line,
                    is_wrapped: wrapper.is_some(),
                });
                source.skip(wrapper.unwrap_or(1));
                None
            }
            b']' => {
                source.skip(1);
                self.open.pop().filter(|array| array.is_wrapped)?;
                // What follows the records, such as a link to the next page, is no record.
                match scan(source, 1) {
                    Scan::EndsAt(end) => source.skip(end),
                    Scan::TooLong => return Some(too_long()),
                    Scan::Broken => return Some(self.pass_broken(source)),
                }
                None
            }
            b'{' | b'[' | b'"' => Some(match scan(source, 0) {
                Scan::EndsAt(end) => parsed(source, end),
                Scan::TooLong => too_long(),
                Scan::Broken => self.pass_broken(source),
            }),
            _ => {
                while source.byte(0).is_some_and(|byte| !b",]\n".contains(&byte)) {
                    source.skip(1);
                }
                Some(Record::Bad(
                    "an element of the array is not a record".to_owned(),
                ))
            }
        }
    }

    /// At the end of the file: an array that is still open may have lost records.
    pub fn finish(&mut self) -> Option<Record> {
        let line = std::mem::take(&mut self.open).first()?.line;
        Some(Record::Bad(format!(
            "the file ends inside the array that starts on line {line}, so it may be cut"
        )))
    }

    /// Passes a document that never closes: its first line, and the lines that are indented under it.
    fn pass_broken(&mut self, source: &mut Source) -> Record {
        let (mut last, column) = (source.line, source.column);
        self.open.retain(|array| array.line != last);
        source.skip_line();
        loop {
            let indent = (0..MAX_RECORD_BYTES)
                .take_while(|at| matches!(source.byte(*at), Some(b' ' | b'\t')))
                .count();
            match source.byte(indent) {
                Some(b'}') if indent <= column => {
                    last = source.line;
                    source.skip(indent + 1);
                    break;
                }
                Some(first) if first == b'"' || indent > column => {
                    last = source.line;
                    source.skip_line();
                }
                _ => break,
            }
        }
        Record::Bad(format!(
            "the JSON is cut or malformed, and was passed over to the end of line {last}"
        ))
    }
}

fn parsed(source: &mut Source, end: usize) -> Record {
    let record = match logs::parse_json(source.bytes(0, end)) {
        Ok(document) => Record::Document {
            document,
            is_lossy: str::from_utf8(source.bytes(0, end)).is_err(),
        },
        Err(error) => Record::Bad(format!("not valid JSON: {error} of the record")),
    };
    source.skip(end);
    record
}

/// The length of `{"records": [`, if that is next.
fn wrapper_length(source: &mut Source) -> Option<usize> {
    let mut after = |from: usize, token: &[u8]| {
        let start = source.after_space(from);
        source.after(start, token)
    };
    let key = after(0, b"{")?;
    let colon = STREAMED.iter().find_map(|name| after(key, name))?;
    let array = after(colon, b":")?;
    after(array, b"[")
}

/// Follows strings and brackets to where they close. One that is too long is passed as it is scanned.
fn scan(source: &mut Source, mut depth: usize) -> Scan {
    let (mut in_string, mut is_escaped, mut is_too_long) = (false, false, false);
    let (mut end, mut previous) = (0, b':');
    while let Some(byte) = source.byte(end) {
        end += 1;
        match byte {
            b'\n' if in_string => break,
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            // Where no value can start, this is the next record after one that was cut.
            b'{' | b'[' if depth >= DEEPEST || !b":,[".contains(&previous) => break,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if !in_string && !byte.is_ascii_whitespace() {
            previous = byte;
        }
        is_too_long |= end > MAX_RECORD_BYTES;
        if is_too_long {
            source.skip(std::mem::take(&mut end));
        }
        if depth == 0 && !in_string {
            return if is_too_long {
                Scan::TooLong
            } else {
                Scan::EndsAt(end)
            };
        }
    }
    Scan::Broken
}
