//! The access logs of AWS's Application and Classic Load Balancers.

use std::sync::LazyLock;

use regex::Regex;

use super::access;
use crate::logs::entry::LogEntry;
use crate::logs::formats::TextFormat;
use crate::record::{Decoder, escapes, pattern};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: true,
    read,
};

/// The time, the balancer, the client, the target, three durations, two statuses and two sizes.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<time>[0-9-]{10}T[0-9:.]+Z) [-/0-9A-Za-z]+ (?<client>[0-9A-Fa-f.:]+):[0-9]+ [-0-9A-Fa-f.:]+ ",
        r#"(?:[-0-9.]+ ){3}(?<status>[-0-9]+) (?:[-0-9]+ ){3}""#,
    ))
});
/// What follows the quote that opens the request line.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?<request>(?:[^"\\]|\\.)*)(?:" "(?<agent>(?:[^"\\]|\\.)*))?"#));

fn read(line: &str, decoder: Decoder) -> Option<LogEntry> {
    let opening = OPENING.captures(line)?;
    let quoted = QUOTED.captures(&line[opening.get_match().end()..])?;
    let field = |name| Some(escapes::unescaped(quoted.name(name)?.as_str(), decoder));
    Some(LogEntry {
        time: Some(opening["time"].to_owned()),
        source_ip: Some(opening["client"].to_owned()),
        status: Some(opening["status"].to_owned()),
        ..access::entry_for(field("request")?, [("User-Agent", field("agent"))])
    })
}
