//! A file's text, with look-ahead.
//!
//! It reads only when it is asked for a byte that it does not hold. So when the file is a pipe, a
//! record that has arrived whole never waits for the next one.

use std::borrow::Cow;
use std::io::{self, ErrorKind};

use memchr::memchr;

use super::decoding::{Stream, decoded};
use super::record::MAX_RECORD_BYTES;

const CHUNK_BYTES: usize = 64 << 10;

/// A position in a file. Every offset counts from that position, which only `skip` moves.
pub struct Source<'a> {
    /// The file. It is `None` once it has ended or failed.
    stream: Option<Stream<'a>>,
    /// Whether `stream` has been wrapped in its decoder, which waits for the first read.
    is_decoded: bool,
    /// Whether the file's lines end in a carriage return alone.
    ends_lines_in_cr: bool,
    /// The room that one read fills.
    chunk: Vec<u8>,
    buffer: Vec<u8>,
    /// The position in `buffer`.
    start: usize,
    /// The position's line, counted from 1.
    pub line: u64,
    /// How many bytes of its line lie before the position.
    pub column: usize,
    /// Why the file ended early, if it did.
    pub error: Option<io::Error>,
}

/// Where a line ends.
pub enum LineEnd {
    /// Just before this offset, which is after its line feed if it has one.
    At(usize),
    /// Further on than the largest record may reach.
    TooFar,
    /// There is no line, because the file has ended.
    EndOfFile,
}

impl<'a> Source<'a> {
    pub fn new(file: Stream<'a>) -> Self {
        Self {
            stream: Some(file),
            is_decoded: false,
            ends_lines_in_cr: false,
            chunk: vec![0; CHUNK_BYTES],
            buffer: Vec::new(),
            start: 0,
            line: 1,
            column: 0,
            error: None,
        }
    }

    /// The byte at an offset, or `None` if the file ends before it.
    pub fn byte(&mut self, offset: usize) -> Option<u8> {
        while self.start + offset >= self.buffer.len() {
            if !self.read_more() {
                return None;
            }
        }
        Some(self.buffer[self.start + offset])
    }

    /// The bytes that are at hand from an offset on: at least one, or `None` if the file has ended.
    pub fn at_hand(&mut self, offset: usize) -> Option<&[u8]> {
        self.byte(offset)?;
        Some(&self.buffer[self.start + offset..])
    }

    /// A range of bytes that have been looked at already.
    pub fn bytes(&self, from: usize, to: usize) -> &[u8] {
        self.buffer
            .get(self.start + from..self.start + to)
            .unwrap_or_default()
    }

    /// The same range as text, for finding where records end. No alert is made of it.
    pub fn text(&self, from: usize, to: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(from, to))
    }

    /// The end of the line that starts at an offset.
    pub fn line_end(&mut self, from: usize) -> LineEnd {
        let end = self.next_line_feed(from);
        // A file whose first line has returns, and never a feed, ends its lines in returns.
        let has_no_feed = self.line == 1 && !self.ends_lines_in_cr && !self.buffer.contains(&b'\n');
        if has_no_feed && self.buffer.contains(&b'\r') {
            self.ends_lines_in_cr = true;
            returns_to_feeds(&mut self.buffer);
            return self.next_line_feed(from);
        }
        end
    }

    fn next_line_feed(&mut self, from: usize) -> LineEnd {
        let mut end = from;
        while let Some(bytes) = self.at_hand(end) {
            let feed = memchr(b'\n', bytes);
            end += feed.map_or(bytes.len(), |position| position + 1);
            if end > MAX_RECORD_BYTES {
                return LineEnd::TooFar;
            }
            if feed.is_some() {
                return LineEnd::At(end);
            }
        }
        // A line that an error cut short could pass for a whole one, so it is not given.
        if end == from || self.error.is_some() {
            LineEnd::EndOfFile
        } else {
            LineEnd::At(end)
        }
    }

    /// The offset of the first byte from here on that is not white space.
    pub fn after_space(&mut self, from: usize) -> usize {
        for offset in from..MAX_RECORD_BYTES {
            if !self
                .byte(offset)
                .is_some_and(|byte| byte.is_ascii_whitespace())
            {
                return offset;
            }
        }
        from
    }

    /// The offset after this text, if the text is at this offset, in any case.
    pub fn after(&mut self, from: usize, text: &[u8]) -> Option<usize> {
        for (position, expected) in text.iter().enumerate() {
            if !self.byte(from + position)?.eq_ignore_ascii_case(expected) {
                return None;
            }
        }
        Some(from + text.len())
    }

    /// Moves the position past bytes that have been looked at.
    pub fn skip(&mut self, length: usize) {
        let passed = self.bytes(0, length);
        let lines = memchr::memchr_iter(b'\n', passed).count();
        let column = match memchr::memrchr(b'\n', passed) {
            Some(last_feed) => passed.len() - last_feed - 1,
            None => self.column + passed.len(),
        };
        self.start += passed.len();
        self.line += lines as u64;
        self.column = column;
    }

    /// Moves the position to the start of the next line, however far that is.
    pub fn skip_line(&mut self) {
        while let Some(bytes) = self.at_hand(0) {
            let length = bytes.len();
            match memchr(b'\n', bytes) {
                Some(feed) => return self.skip(feed + 1),
                None => self.skip(length),
            }
        }
    }

    /// Reads once. It returns false if the file had ended already, or has failed now.
    fn read_more(&mut self) -> bool {
        let Some(stream) = self.stream.take() else {
            return false;
        };
        if let Err(error) = self.read_from(stream) {
            self.error = Some(error);
            return false;
        }
        true
    }

    /// Adds one chunk to the buffer, and keeps the stream unless it has ended.
    fn read_from(&mut self, mut stream: Stream<'a>) -> io::Result<()> {
        if !self.is_decoded {
            stream = decoded(stream)?;
            self.is_decoded = true;
        }
        let length = loop {
            match stream.read(&mut self.chunk) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        // What has been passed is dropped only when it is most of the buffer, to move few bytes.
        if self.start > self.buffer.len() / 2 {
            self.buffer.drain(..self.start);
            self.start = 0;
        }
        if self.ends_lines_in_cr {
            returns_to_feeds(&mut self.chunk[..length]);
        }
        self.buffer.extend_from_slice(&self.chunk[..length]);
        if length > 0 {
            self.stream = Some(stream);
        }
        Ok(())
    }
}

fn returns_to_feeds(bytes: &mut [u8]) {
    for byte in bytes {
        if *byte == b'\r' {
            *byte = b'\n';
        }
    }
}
