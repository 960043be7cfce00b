//! The native audit log: lettered sections between boundaries such as `--1a2b3c4d-A--`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::{Fidelity, Part, Request};

use super::message::Message;
use crate::logs::entry::Entry;
use crate::logs::{TextFormat, pattern, wire};

pub(in crate::logs) const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    is_line: false,
    read,
};

static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^--[-0-9A-Za-z]{6,40}-A--"));

/// The token and the section's letter, if the line is a boundary.
pub fn boundary(line: &str) -> Option<(&str, char)> {
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^--[-0-9A-Za-z]{6,40}-[A-Z]--$"));
    let line = Some(line.trim()).filter(|line| BOUNDARY.is_match(line))?;
    let (token, rest) = line.split_at(line.len() - "A--".len());
    Some((token, rest.chars().next()?))
}

fn read(record: &str) -> Option<Entry> {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\]]*)\] (\S+) (\S+)"));
    let sections = sections(record)?;
    let section = |letter| sections.get(&letter).map_or("", String::as_str);
    let summary = SUMMARY.captures(section('A'));
    let summarised = |position| Some(summary.as_ref()?.get(position)?.as_str().to_owned());
    let messages: Vec<_> = section('H').lines().filter_map(message).collect();
    let is_intercepted = section('H')
        .lines()
        .any(|line| line.starts_with("Action: Intercepted"));
    Some(Entry {
        id: summarised(2),
        time: summarised(1),
        source_ip: summarised(3),
        blocked: sections
            .contains_key(&'H')
            .then(|| is_intercepted || messages.iter().any(Message::is_denial)),
        status: section('F').split_whitespace().nth(1).map(str::to_owned),
        request: request(&sections),
        hits: messages.iter().map(Message::hit).collect(),
        is_piece: false,
    })
}

/// A body can hold boundaries too, so only the first one's token counts.
fn sections(record: &str) -> Option<HashMap<char, String>> {
    let (token, mut letter) = boundary(record.lines().next()?)?;
    let mut sections: HashMap<char, String> = HashMap::new();
    for line in record.split_inclusive('\n') {
        match boundary(line).filter(|(other, _)| *other == token) {
            Some((_, next)) => {
                letter = next;
                sections.entry(letter).or_default();
            }
            None => sections.entry(letter).or_default().push_str(line),
        }
    }
    Some(sections)
}

fn request(sections: &HashMap<char, String>) -> Option<Request> {
    let mut lines = sections.get(&'B')?.trim_start().lines();
    let mut request = wire::request_line(lines.next()?.trim_end())?;
    wire::set_header_lines(&mut request, lines.map(str::trim_end));
    // A record that ends here was cut.
    if sections.keys().all(|letter| *letter <= 'B') {
        request.mark(Part::Headers, Fidelity::Cut);
    }
    let is_crlf = sections
        .get(&'A')
        .is_some_and(|summary| summary.ends_with("\r\n"));
    let logged = |letter| sections.get(&letter).filter(|text| !text.trim().is_empty());
    if let Some(body) = logged('C') {
        request.body = Some(sent_body(body, wire::content_length(&request), is_crlf));
    } else if let Some(form) = logged('I') {
        // Version 2 rebuilds a multipart body as a form, without its files.
        request.body = Some(form.trim_end().to_owned());
        request.mark(Part::Body, Fidelity::Altered);
    }
    Some(request)
}

/// Takes off the line ends that the logger added, and no other byte.
fn sent_body(logged: &str, length: Option<usize>, is_crlf: bool) -> String {
    let trimmed = |text: &str| {
        let text = text.strip_suffix('\n').unwrap_or(text);
        let end = text
            .trim_end_matches(['\r', '\n'])
            .len()
            .max(length.unwrap_or(0));
        text.get(..end).unwrap_or(text).to_owned()
    };
    let body = trimmed(logged);
    // A file whose line ends were converted had its bodies converted too.
    let is_grown = is_crlf && length.is_some_and(|length| length < body.len());
    if is_grown {
        trimmed(&logged.replace("\r\n", "\n"))
    } else {
        body
    }
}

/// `Apache-Error` lines only repeat the messages.
fn message(line: &str) -> Option<Message<'_>> {
    let text = line
        .strip_prefix("Message: ")
        .or_else(|| line.strip_prefix("ModSecurity: "));
    let coraza = || line.split_once("Coraza: ").map(|(_, text)| text);
    text.or_else(coraza).map(Message::parse)
}
