//! Finds where a record of a text log ends, when it runs over several lines.

use std::sync::LazyLock;

use regex::Regex;

use super::source::{LineEnd, Source};
use crate::logs::formats::modsecurity::message::TAG_START;
use crate::record::pattern;

/// What every record of F5's syslog holds.
const F5_MARKER: &str = "ASM:";

/// The end of the record whose first line ends at `first_end`.
pub fn record_end(source: &mut Source, first_end: usize) -> usize {
    /// The start of F5's copy of a request, when the request line ends in a real line end.
    static OPEN_F5_REQUEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#",(request|req)="[A-Z]+ [^\\]* HTTP/[0-9.]+\s*$"#));
    let first = source.text(0, first_end).into_owned();
    if first.contains("Coraza: ") || first.contains("ModSecurity: ") {
        wrapped_message_end(source, first_end)
    } else if first.contains(F5_MARKER) && OPEN_F5_REQUEST.is_match(&first) {
        f5_record_end(source, first_end)
    } else {
        first_end
    }
}

/// The end of a rule's message that may have been wrapped between its tags. Its last is
/// `unique_id`.
fn wrapped_message_end(source: &mut Source, mut end: usize) -> usize {
    static LEADING_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^\s*{TAG_START}")));
    let mut line_start = 0;
    while !source.text(line_start, end).contains("[unique_id \"")
        && let LineEnd::At(next_end) = source.line_end(end)
        && LEADING_TAG.is_match(&source.text(end, next_end))
    {
        line_start = end;
        end = next_end;
    }
    end
}

/// The end of an F5 record: the line of its request's closing quote, or the next record if it was
/// cut.
fn f5_record_end(source: &mut Source, mut end: usize) -> usize {
    static CLOSING_QUOTE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"",[a-z0-9_]+=|^"(#015)?\s*$"#));
    while let LineEnd::At(next_end) = source.line_end(end) {
        let line = source.text(end, next_end);
        if line.contains(F5_MARKER) {
            break;
        }
        end = next_end;
        if CLOSING_QUOTE.is_match(&line) {
            break;
        }
    }
    end
}
