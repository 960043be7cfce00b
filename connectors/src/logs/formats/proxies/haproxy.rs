//! HAProxy's HTTP log.

use std::sync::LazyLock;

use regex::Regex;

use super::access;
use crate::logs::entry::LogEntry;
use crate::logs::formats::TextFormat;
use crate::record::{Decoder, escapes, pattern, target};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: true,
    read,
};

/// More headers than HAProxy would capture.
const MOST_CAPTURED: usize = 100;

/// The client, the time, the frontend, the backend, five timers and the status.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<client>[0-9A-Fa-f.:]+):[0-9]+ \[(?<time>[0-9]{2}/[A-Za-z]{3}/[0-9:.]+)\] [!-~]+ [!-~]+ ",
        r"[-+0-9]+(?:/[-+0-9]+){4} (?<status>[-0-9]+) ",
    ))
});
/// The captured headers of the request, if there are any, and its line. A long line is cut.
static REST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[^{"]*(?:\{(?<captured>[^}]*)\}[^"]*)?"(?<request>[^"]*)"#));

fn read(line: &str, decoder: Decoder) -> Option<LogEntry> {
    let opening = OPENING.captures(line)?;
    let rest = REST.captures(&line[opening.get_match().end()..])?;
    let mut entry = LogEntry {
        time: Some(opening["time"].to_owned()),
        source_ip: Some(opening["client"].to_owned()),
        status: Some(opening["status"].to_owned()),
        ..access::entry_for(unescaped(&rest["request"], decoder), [])
    };
    if let (Some(request), Some(captured)) = (&mut entry.request, rest.name("captured")) {
        // The log does not say which headers it was set to capture.
        let values = captured.as_str().split('|').take(MOST_CAPTURED);
        for (number, value) in values.enumerate() {
            let name = format!("Captured-{}", number + 1);
            target::add_header(request, &name, Some(unescaped(value, decoder)));
        }
    }
    Some(entry)
}

/// Undoes HAProxy's escape, which is `#` and two hex digits.
fn unescaped(text: &str, decoder: Decoder) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern("#([0-9A-F]{2})"));
    let with_backslashes = text.replace('\\', r"\\");
    escapes::unescaped(&ESCAPE.replace_all(&with_backslashes, r"\x$1"), decoder)
}
