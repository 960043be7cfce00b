//! The common and combined access logs of Apache and nginx.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use regex::Regex;

use crate::logs::entry::LogEntry;
use crate::logs::formats::TextFormat;
use crate::logs::hit::RuleHit;
use crate::logs::values;
use crate::record::{Decoder, escapes, pattern, target, wire};

pub const FORMAT: TextFormat = TextFormat {
    marker: &TIME,
    has_record_per_line: true,
    read,
};

/// The time in its brackets, and the quote that opens the request line.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\[(?<time>[0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}:[0-9:.]+(?: [-+][0-9]{4})?)\] +""#)
});
/// What follows that quote. A line may be cut after any of its fields.
static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"(?:[^"\\]|\\.)*"#;
    let headers = format!(r#" [^"]*"(?<referer>{quoted})" +"(?<agent>{quoted})"#);
    pattern(&format!(
        r#"^(?<request>{quoted})(?:" +(?<status>[0-9]{{3}}|-)(?:{headers})?)?"#
    ))
});

fn read(line: &str, decoder: Decoder) -> Option<LogEntry> {
    let time = TIME.captures(line)?;
    let before_time = &line[..time.get_match().start()];
    let fields = FIELDS.captures(&line[time.get_match().end()..])?;
    let field = |name| Some(escapes::unescaped(fields.name(name)?.as_str(), decoder));

    let client = before_time
        .split([' ', ','])
        .find(|word| word.parse::<IpAddr>().is_ok());
    let headers = [
        ("Referer", field("referer")),
        ("User-Agent", field("agent")),
    ];
    Some(LogEntry {
        time: Some(time["time"].to_owned()),
        source_ip: client.map(str::to_owned),
        status: field("status"),
        ..entry_for(field("request")?, headers)
    })
}

/// A client's address, without its port if it has one.
pub fn client_ip(address: String) -> String {
    match address.parse::<SocketAddr>() {
        Ok(socket) => socket.ip().to_string(),
        Err(_) => address,
    }
}

/// The entry for a request line and a few headers, where a dash stands for nothing.
pub fn entry_for<const N: usize>(
    request_line: String,
    headers: [(&str, Option<String>); N],
) -> LogEntry {
    let mut entry = LogEntry::default();
    if let Some(mut request) = wire::request_line(&request_line) {
        for (name, value) in headers {
            target::add_header(&mut request, name, value.filter(|value| value != "-"));
        }
        entry.request = Some(request);
    } else if request_line != "-" {
        // The client sent something other than HTTP, which is still worth a replay.
        let sent = values::named("request", request_line);
        entry.hits.push(RuleHit::loose(vec![sent]));
    }
    entry
}
