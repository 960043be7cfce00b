//! A file's text, with look-ahead. It reads only when asked for a byte that it does not hold, so a pipe never stalls it.

use std::io::{self, ErrorKind};

use super::MAX_RECORD_BYTES;
use super::decoding::{Stream, decoded};

const CHUNK_BYTES: usize = 64 << 10;

pub struct Source<'a> {
    /// `None` once it has ended or failed.
    stream: Option<Stream<'a>>,
    is_decoded: bool,
    /// Whether its lines end in a carriage return alone.
    ends_lines_in_cr: bool,
    chunk: Vec<u8>,
    buffer: Vec<u8>,
    /// How much of the buffer has been passed. Every offset counts from here.
    start: usize,
    pub line: u64,
    pub column: usize,
    /// Why it ended early.
    pub error: Option<io::Error>,
}

/// What lies between an offset and the next line.
pub enum Line {
    /// The offset after it, and after its line end if it has one.
    EndsAt(usize),
    TooLong,
    None,
}

impl<'a> Source<'a> {
    pub fn new(file: Stream<'a>) -> Self {
        let (chunk, buffer) = (vec![0; CHUNK_BYTES], Vec::new());
        Self {
            stream: Some(file),
            is_decoded: false,
            ends_lines_in_cr: false,
            chunk,
            buffer,
            start: 0,
            line: 1,
            column: 0,
            error: None,
        }
    }

    pub fn byte(&mut self, offset: usize) -> Option<u8> {
        while self.start + offset >= self.buffer.len() {
            self.fill()?;
        }
        Some(self.buffer[self.start + offset])
    }

    /// Bytes that have been looked at.
    pub fn bytes(&self, from: usize, to: usize) -> &[u8] {
        self.buffer
            .get(self.start + from..self.start + to)
            .unwrap_or_default()
    }

    pub fn text(&self, from: usize, to: usize) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(from, to))
    }

    pub fn line_at(&mut self, from: usize) -> Line {
        let line = self.line_to_feed(from);
        let has_no_feed = self.line == 1 && !self.ends_lines_in_cr && !self.buffer.contains(&b'\n');
        if has_no_feed && self.buffer.contains(&b'\r') {
            self.ends_lines_in_cr = true;
            returns_to_feeds(&mut self.buffer);
            return self.line_to_feed(from);
        }
        line
    }

    fn line_to_feed(&mut self, from: usize) -> Line {
        let mut end = from;
        while self.byte(end).is_some() {
            let held = &self.buffer[self.start + end..];
            let found = held.iter().position(|byte| *byte == b'\n');
            end += found.map_or(held.len(), |position| position + 1);
            if end > MAX_RECORD_BYTES {
                return Line::TooLong;
            } else if found.is_some() {
                return Line::EndsAt(end);
            }
        }
        // A line that an error cut short could pass for a whole one.
        if end == from || self.error.is_some() {
            Line::None
        } else {
            Line::EndsAt(end)
        }
    }

    /// The offset of the first byte from here on that is not white space.
    pub fn after_space(&mut self, from: usize) -> usize {
        let is_space = |byte: u8| byte.is_ascii_whitespace();
        (from..MAX_RECORD_BYTES)
            .find(|offset| !self.byte(*offset).is_some_and(is_space))
            .unwrap_or(from)
    }

    /// The offset after this text, in any case, if it is at this offset.
    pub fn after(&mut self, from: usize, text: &[u8]) -> Option<usize> {
        let is_here = |(offset, expected)| {
            self.byte(offset)
                .is_some_and(|byte| byte.eq_ignore_ascii_case(expected))
        };
        (from..).zip(text).all(is_here).then_some(from + text.len())
    }

    pub fn skip(&mut self, length: usize) {
        let passed = self.bytes(0, length);
        let lines = passed.iter().filter(|byte| **byte == b'\n').count();
        let column = passed
            .iter()
            .rev()
            .position(|byte| *byte == b'\n')
            .unwrap_or(self.column + passed.len());
        self.start += passed.len();
        self.line += lines as u64;
        self.column = column;
    }

    /// Passes the rest of the line, however long it is.
    pub fn skip_line(&mut self) {
        let line = self.line;
        while self.line == line && self.byte(0).is_some() {
            let held = &self.buffer[self.start..];
            self.skip(
                held.iter()
                    .position(|byte| *byte == b'\n')
                    .map_or(held.len(), |position| position + 1),
            );
        }
    }

    fn fill(&mut self) -> Option<()> {
        let stream = self.stream.take()?;
        self.read_from(stream)
            .map_err(|error| self.error = Some(error))
            .ok()
    }

    fn read_from(&mut self, stream: Stream<'a>) -> io::Result<()> {
        let mut stream = if self.is_decoded {
            stream
        } else {
            decoded(stream)?
        };
        self.is_decoded = true;
        let length = loop {
            match stream.read(&mut self.chunk) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        if self.start > self.buffer.len() / 2 {
            self.buffer.drain(..std::mem::take(&mut self.start));
        }
        if self.ends_lines_in_cr {
            returns_to_feeds(&mut self.chunk[..length]);
        }
        self.buffer.extend_from_slice(&self.chunk[..length]);
        self.stream = (length > 0).then_some(stream);
        Ok(())
    }
}

fn returns_to_feeds(bytes: &mut [u8]) {
    bytes
        .iter_mut()
        .filter(|byte| **byte == b'\r')
        .for_each(|byte| *byte = b'\n');
}
