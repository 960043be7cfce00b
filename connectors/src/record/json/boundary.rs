//! Finds where a JSON document ends, without parsing it.
//!
//! A parser cannot do this job in a log file. It stops at its first error, and the records after
//! one that is cut or too long must still be read.

/// How many arrays and objects may lie one inside another. The parser has the same limit.
pub const MAX_DEPTH: usize = 128;

/// Where a document stops, as an offset in the bytes that were scanned last.
#[derive(Debug, PartialEq, Eq)]
pub enum Boundary {
    /// Its last bracket or quote closes just before this offset.
    Closed(usize),
    /// It was cut: the byte at this offset cannot belong to it.
    Broken(usize),
}

/// Follows the strings and brackets of one object, array or string, which may come in pieces.
pub struct BoundaryScanner {
    depth: usize,
    in_string: bool,
    follows_backslash: bool,
    /// Whether a value may start at the next byte that is not white space.
    expects_value: bool,
}

impl BoundaryScanner {
    /// A scanner that starts inside this many brackets.
    pub fn at_depth(depth: usize) -> Self {
        Self {
            depth,
            in_string: false,
            follows_backslash: false,
            expects_value: true,
        }
    }

    /// Scans the document's next bytes. `None` means that it goes on after them.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<Boundary> {
        let mut offset = 0;
        loop {
            if self.in_string && !self.follows_backslash {
                offset += memchr::memchr3(b'"', b'\\', b'\n', &bytes[offset..])?;
            }
            let byte = *bytes.get(offset)?;
            if self.is_broken_by(byte) {
                return Some(Boundary::Broken(offset));
            }
            if self.in_string {
                self.take_in_string(byte);
            } else {
                self.take_outside_string(byte);
            }
            offset += 1;
            if self.depth == 0 && !self.in_string {
                return Some(Boundary::Closed(offset));
            }
        }
    }

    fn is_broken_by(&self, byte: u8) -> bool {
        match byte {
            b'\n' => self.in_string,
            // Where no value can start, a bracket opens the record after one that was cut.
            b'{' | b'[' if !self.in_string => !self.expects_value || self.depth >= MAX_DEPTH,
            _ => false,
        }
    }

    fn take_in_string(&mut self, byte: u8) {
        if self.follows_backslash {
            self.follows_backslash = false;
        } else if byte == b'\\' {
            self.follows_backslash = true;
        } else if byte == b'"' {
            self.in_string = false;
        }
    }

    fn take_outside_string(&mut self, byte: u8) {
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            self.expects_value = matches!(byte, b':' | b',' | b'[');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_ends_at_the_same_byte_wherever_it_is_divided() {
        let document = br#"{"a": ["}\"", "\\"], "b": {}}"#;
        for division in 0..document.len() {
            let (head, tail) = document.split_at(division);
            let mut scanner = BoundaryScanner::at_depth(0);
            assert_eq!(scanner.scan(head), None);
            let boundary = scanner.scan(&[tail, b" {}"].concat());
            assert_eq!(boundary, Some(Boundary::Closed(tail.len())));
        }
    }

    #[test]
    fn a_cut_document_breaks_where_the_next_may_start() {
        for (text, offset) in [("{\"a\": \"b\n{}", 8), ("{\"a\": 1 {}", 8)] {
            let boundary = BoundaryScanner::at_depth(0).scan(text.as_bytes());
            assert_eq!(boundary, Some(Boundary::Broken(offset)), "{text}");
        }
    }
}
