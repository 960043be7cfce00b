//! The native audit log: lettered sections between boundaries such as `--1a2b3c4d-A--`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Fidelity, Part, Request};

use super::message::{RuleMessage, names_a_late_phase};
use crate::logs::entry::LogEntry;
use crate::logs::formats::text_format::TextFormat;
use crate::record::{Decoder, headers, pattern, wire};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: false,
    read,
};

/// The section that opens a record, with its time, its id and the client's address.
pub const SUMMARY: char = 'A';
pub const REQUEST_HEAD: char = 'B';
pub const REQUEST_BODY: char = 'C';
const RESPONSE_HEAD: char = 'F';
pub const MESSAGES: char = 'H';
/// The section in which version 2 rebuilds a multipart body as a form, without its files.
const REBUILT_BODY: char = 'I';
/// The empty section that closes a record.
pub const END: char = 'Z';
/// The sections that hold a request's or a response's body.
pub const BODIES: [char; 4] = [REQUEST_BODY, 'E', 'G', REBUILT_BODY];

static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^--[-0-9A-Za-z]{6,40}-[AB]--"));

/// The text of each section of a record, by its letter.
type Sections = HashMap<char, String>;

/// If the line is a boundary, the token that all of its record's boundaries share, and its letter.
pub fn boundary(line: &str) -> Option<(&str, char)> {
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^--[-0-9A-Za-z]{6,40}-[A-Z]--$"));
    let line = line.trim();
    if !BOUNDARY.is_match(line) {
        return None;
    }
    let (token, rest) = line.split_at(line.len() - "A--".len());
    Some((token, rest.chars().next()?))
}

/// The token of the record that a line opens. A snippet may leave out the summary.
pub fn opening(line: &str) -> Option<&str> {
    let (token, letter) = boundary(line)?;
    [SUMMARY, REQUEST_HEAD].contains(&letter).then_some(token)
}

fn read(record: &str, decoder: Decoder) -> Option<LogEntry> {
    static SUMMARY_FIELDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\[(?<time>[^\]]*)\] (?<id>\S+) (?<client>\S+)"));
    let sections = sections(record)?;
    if sections.values().all(|text| text.trim().is_empty()) {
        return None;
    }
    let first_line = record.split_inclusive('\n').next()?;
    let mut entry = LogEntry {
        request: request(&sections, first_line.ends_with("\r\n"), decoder),
        ..LogEntry::default()
    };
    if let Some(summary) = sections.get(&SUMMARY)
        && let Some(fields) = SUMMARY_FIELDS.captures(summary)
    {
        entry.id = Some(fields["id"].to_owned());
        entry.time = Some(fields["time"].to_owned());
        entry.source_ip = Some(fields["client"].to_owned());
    }
    if let Some(response) = sections.get(&RESPONSE_HEAD) {
        entry.status = response.split_whitespace().nth(1).map(str::to_owned);
    }
    if let Some(text) = sections.get(&MESSAGES) {
        let messages: Vec<_> = text.lines().filter_map(message).collect();
        let is_intercepted = text
            .lines()
            .any(|line| line.starts_with("Action: Intercepted") && !names_a_late_phase(line));
        entry.blocked = Some(is_intercepted || messages.iter().any(RuleMessage::is_denial));
        entry.hits = messages
            .iter()
            .map(|message| message.hit(decoder))
            .collect();
    }
    Some(entry)
}

/// Divides a record. A body can hold boundaries too, so only those with the first token count.
///
/// A section loses the indent of its boundary, which it has when it is quoted in Markdown.
fn sections(record: &str) -> Option<Sections> {
    let (token, mut letter) = boundary(record.lines().next()?)?;
    let mut sections = Sections::new();
    let mut indent = "";
    for line in record.split_inclusive('\n') {
        match boundary(line) {
            Some((line_token, next_letter)) if line_token == token => {
                letter = next_letter;
                indent = &line[..line.len() - line.trim_start().len()];
                sections.entry(letter).or_default();
            }
            _ => {
                let text = line.strip_prefix(indent).unwrap_or(line);
                sections.entry(letter).or_default().push_str(text);
            }
        }
    }
    Some(sections)
}

fn request(sections: &Sections, is_crlf_file: bool, decoder: Decoder) -> Option<Request> {
    let mut lines = sections.get(&REQUEST_HEAD)?.trim_start().lines();
    let mut request = wire::request_line(lines.next()?.trim_end())?;
    headers::set_lines(&mut request, lines.map(str::trim_end));
    // A record that ends with the headers was cut among them.
    if sections.keys().all(|letter| *letter <= REQUEST_HEAD) {
        request.mark(Part::Headers, Fidelity::Cut);
    }

    let unless_blank = |letter| sections.get(&letter).filter(|text| !text.trim().is_empty());
    if let Some(logged) = unless_blank(REQUEST_BODY) {
        let stated_length = wire::content_length(&request);
        request.body = Some(sent_body(logged, stated_length, is_crlf_file, decoder));
        // With no boundary after it, nothing shows where the body ended.
        if sections.keys().all(|letter| *letter <= REQUEST_BODY) {
            request.mark(Part::Body, Fidelity::Cut);
        }
    } else if let Some(form) = unless_blank(REBUILT_BODY) {
        request.body = Some(form.trim_end().to_owned());
        request.mark(Part::Body, Fidelity::Altered);
    }
    Some(request)
}

/// The body as it was sent, from its section.
fn sent_body(
    logged: &str,
    stated_length: Option<usize>,
    is_crlf_file: bool,
    decoder: Decoder,
) -> String {
    let body = without_added_line_ends(logged, stated_length, decoder);
    // A file whose line ends were converted had its bodies converted too, which made them longer.
    if is_crlf_file && stated_length.is_some_and(|length| length < decoder.length(body)) {
        let restored = logged.replace("\r\n", "\n");
        return without_added_line_ends(&restored, stated_length, decoder).to_owned();
    }
    body.to_owned()
}

/// A section without the line ends that the logger added to it.
///
/// The last line feed is always the logger's. Line ends before it are the body's own as far as the
/// body needs them to reach its stated length.
fn without_added_line_ends(section: &str, stated_length: Option<usize>, decoder: Decoder) -> &str {
    let section = section.strip_suffix('\n').unwrap_or(section);
    let content = section.trim_end_matches(['\r', '\n']);
    let line_ends = section.len() - content.len();
    let needed = stated_length
        .unwrap_or(0)
        .saturating_sub(decoder.length(content));
    &section[..content.len() + needed.min(line_ends)]
}

/// The rule's message in a line. `Apache-Error` lines only repeat the messages, and give none.
fn message(line: &str) -> Option<RuleMessage<'_>> {
    for prefix in ["Message: ", "ModSecurity: "] {
        if let Some(text) = line.strip_prefix(prefix) {
            return Some(RuleMessage::parse(text));
        }
    }
    // Anywhere but after the client's address, the word may be the client's own.
    let (before, text) = line.split_once("Coraza: ")?;
    (before.is_empty() || before.starts_with("[client ")).then(|| RuleMessage::parse(text))
}
