//! Gathers a record of ModSecurity's native audit log from among the lines of other logs.
//!
//! A line that looks like another log's means one of three things. If the record's own boundaries
//! go on after it, it is a client's text when it lies in a body, and a stray when it does not. If
//! they do not go on, the record was cut there.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::prefix::Prefix;
use super::source::{LineEnd, Source};
use crate::logs;
use crate::logs::formats::modsecurity::native::{
    self, BODIES, END, MESSAGES, REQUEST_BODY, REQUEST_HEAD, SUMMARY,
};
use crate::record::{Decoder, pattern, wire};

/// How many strays in one section show that the record will not go on.
const MAX_STRAYS: usize = 1000;

/// One record, and the lines that other writers put inside it.
#[derive(Default)]
pub struct Gathered {
    /// The record's own lines, without their prefixes.
    pub record: Vec<u8>,
    pub strays: Vec<u8>,
}

/// The section that is being gathered.
struct Section {
    letter: char,
    /// Where its text starts in the record.
    start: usize,
    strays: usize,
    /// Where the record ends if none of its boundaries follows.
    cut: Option<Cut>,
}

/// A place in the source, and how much had been gathered before it.
struct Cut {
    offset: usize,
    record_length: usize,
    strays_length: usize,
}

/// Takes the record that opens at the position, and whose boundaries have this token.
///
/// It is `None` if the record is too long. Either way, the source is moved past it.
pub fn take(source: &mut Source, prefix: &Prefix, token: &str) -> Option<Gathered> {
    let mut gathered = Gathered::default();
    let mut section = Section::new(SUMMARY, 0);
    let mut offset = 0;
    while section.letter != END && section.strays < MAX_STRAYS {
        let end = match source.line_end(offset) {
            LineEnd::At(end) => end,
            LineEnd::TooFar if section.cut.is_none() => {
                source.skip(offset);
                skip_rest(source, prefix, token);
                return None;
            }
            LineEnd::TooFar | LineEnd::EndOfFile => break,
        };
        let line = source.bytes(offset, end);
        let Some(content) = prefix.strip(line) else {
            section.may_end_at(offset, &gathered);
            section.strays += 1;
            gathered.strays.extend_from_slice(line);
            offset = end;
            continue;
        };
        let text = String::from_utf8_lossy(&content);
        let so_far = &gathered.record[section.start..];
        let mut is_own = true;
        if let Some((line_token, letter)) = native::boundary(&text)
            && line_token == token
        {
            section = Section::new(letter, gathered.record.len() + content.len());
        } else if BODIES.contains(&section.letter) {
            if section.cut.is_none() && is_foreign(&text, section.letter, so_far) {
                section.may_end_at(offset, &gathered);
            }
        } else if native::opening(&text).is_some() {
            break;
        } else if is_foreign(text.trim_start(), section.letter, so_far) {
            // A client may have sent it as a header, so among those it is kept as well.
            is_own = section.letter == REQUEST_HEAD && is_among_headers(so_far);
            section.may_end_at(offset, &gathered);
            section.strays += 1;
            gathered.strays.extend_from_slice(line);
        }
        if is_own {
            gathered.record.extend_from_slice(&content);
        }
        offset = end;
    }
    if let Some(cut) = section.cut {
        offset = cut.offset;
        gathered.record.truncate(cut.record_length);
        gathered.strays.truncate(cut.strays_length);
    }
    source.skip(offset);
    Some(gathered)
}

impl Section {
    fn new(letter: char, start: usize) -> Self {
        Self {
            letter,
            start,
            strays: 0,
            cut: None,
        }
    }

    fn may_end_at(&mut self, offset: usize, gathered: &Gathered) {
        self.cut.get_or_insert(Cut {
            offset,
            record_length: gathered.record.len(),
            strays_length: gathered.strays.len(),
        });
    }
}

/// Whether a line looks like the start of another record, when it follows this much of a section.
fn is_foreign(line: &str, section: char, so_far: &[u8]) -> bool {
    /// A header, or a line of the messages' section.
    static NAMED_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\s:{\[]+:\s"));
    let is_json = line.starts_with('{') || line.starts_with("[{");
    let is_expected = match section {
        REQUEST_HEAD => so_far.is_empty() && wire::request_line(line).is_some(),
        REQUEST_BODY => so_far.is_empty() && is_json,
        // Coraza writes its messages as it does in an error log, but with no time.
        MESSAGES => line.starts_with("[client ") || line.starts_with("Coraza: "),
        _ => false,
    };
    if is_expected || NAMED_LINE.is_match(line) {
        return false;
    }
    is_json
        || logs::from_text(line, Decoder::Lossy).is_some()
        || logs::is_other_event(&Value::from(line))
}

/// Whether a request's head has begun, and has not reached its blank line.
fn is_among_headers(head: &[u8]) -> bool {
    let last_line = head.split_inclusive(|byte| *byte == b'\n').next_back();
    last_line.is_some_and(|line| !line.trim_ascii().is_empty())
}

/// Moves the source past the record's closing boundary.
fn skip_rest(source: &mut Source, prefix: &Prefix, token: &str) {
    loop {
        let content = match source.line_end(0) {
            LineEnd::At(end) => prefix.strip(source.bytes(0, end)).unwrap_or_default(),
            LineEnd::TooFar => Vec::new(),
            LineEnd::EndOfFile => return,
        };
        source.skip_line();
        if native::boundary(&String::from_utf8_lossy(&content)) == Some((token, END)) {
            return;
        }
    }
}
