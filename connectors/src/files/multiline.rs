//! Finds where a text record ends, when it runs over several lines.

use std::sync::LazyLock;

use regex::Regex;

use super::source::{Line, Source};
use crate::logs::modsecurity::native::boundary;
use crate::logs::pattern;

/// The sections that hold a body, in which a client can write a boundary of its own.
const BODIES: [char; 4] = ['C', 'E', 'G', 'I'];

/// F5's copy of a request, when its first line end is a real one.
static OPEN_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#",(request|req)="[A-Z]+ [^\\]* HTTP/[0-9.]+\s*$"#));

/// The end of the record whose first line ends here. `None` if it is too long, and has been passed.
pub fn record_end(source: &mut Source, first_end: usize) -> Option<usize> {
    let first = source.text(0, first_end).into_owned();
    match boundary(&first) {
        Some((token, 'A')) => native_end(source, first_end, token),
        _ if first.contains("Coraza: ") || first.contains("ModSecurity: ") => {
            Some(wrapped_end(source, first_end))
        }
        _ if first.contains("ASM:") && OPEN_REQUEST.is_match(&first) => {
            Some(quoted_request_end(source, first_end))
        }
        _ => Some(first_end),
    }
}

fn native_end(source: &mut Source, mut end: usize, token: &str) -> Option<usize> {
    let mut section = 'A';
    // If this record never ends, it was cut, and the next one began here.
    let mut next_record = None;
    loop {
        let line_end = match source.line_at(end) {
            Line::EndsAt(line_end) => line_end,
            Line::None => return next_record.or(Some(end)),
            Line::TooLong if next_record.is_some() => return next_record,
            Line::TooLong => break,
        };
        match boundary(&source.text(end, line_end)) {
            Some((other, 'Z')) if other == token => return Some(line_end),
            Some((other, letter)) if other == token => section = letter,
            Some((_, 'A')) if BODIES.contains(&section) => next_record = next_record.or(Some(end)),
            Some((_, 'A')) => return Some(end),
            _ => {}
        }
        end = line_end;
    }
    source.skip(end);
    let closing = format!("{token}Z--");
    while source.byte(0).is_some() && source.after(0, closing.as_bytes()).is_none() {
        source.skip_line();
    }
    source.skip_line();
    None
}

/// A message that was wrapped between its tags goes on to its `unique_id`.
fn wrapped_end(source: &mut Source, mut end: usize) -> usize {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^\s*\[(file|line|id|msg|data|severity|ver|tag|hostname|uri|unique_id) ""#)
    });
    let mut start = 0;
    while !source.text(start, end).contains("[unique_id \"") {
        match source.line_at(end) {
            Line::EndsAt(next) if TAG.is_match(&source.text(end, next)) => {
                (start, end) = (end, next)
            }
            _ => break,
        }
    }
    end
}

/// The request goes on to its closing quote, or to the next record if it was cut.
fn quoted_request_end(source: &mut Source, mut end: usize) -> usize {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"",[a-z0-9_]+=|^"(#015)?\s*$"#));
    while let Line::EndsAt(next) = source.line_at(end) {
        let line = source.text(end, next);
        if line.contains("ASM:") {
            break;
        }
        end = next;
        if CLOSING.is_match(&line) {
            break;
        }
    }
    end
}
