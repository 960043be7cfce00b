//! Barracuda's web firewall log and access log, in their default formats.
//!
//! The first has no query, but may quote a value. The second has the query, and the same request id.

use std::sync::LazyLock;

use regex::Regex;

use super::text_format::TextFormat;
use crate::logs::entry::{LogEntry, is_blocking};
use crate::logs::hit::RuleHit;
use crate::logs::values;
use crate::record::{Decoder, pattern, target, wire};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: true,
    read,
};

pub const ACCESS_FORMAT: TextFormat = TextFormat {
    marker: &ACCESS_OPENING,
    has_record_per_line: true,
    read: read_access,
};

/// What Barracuda writes for an empty field.
pub const NOTHING: &str = r#""-""#;

/// The time, the unit, the severity, the attack, both ends of the connection, the rule and its type,
/// the action and its sequel.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<time>[0-9-]{10} [0-9:.]+ [-+][0-9]{4}) +[!-~]+ WF [A-Z]+ (?<attack>[!-~]+) ",
        r"(?<client>[!-~]+) [0-9]+ [!-~]+ [0-9]+ [!-~]+ [!-~]+ (?<action>[A-Z_]+) [!-~]+(?: [A-Z]+)* \[",
    ))
});
/// The attack's details, the method, the URL, the protocol, the session and the user agent.
static REST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?<details>.*?)\] (?<method>[-A-Z]+) (?<url>.+?) (?:HTTP|TLS|SSL)\S*"#,
        r#"(?: \S+ "(?<agent>.*?)" +[0-9A-Fa-f.:]+ [0-9]+ )?"#,
    ))
});

/// The time, the unit, and both ends of the connection.
static ACCESS_OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<time>[0-9-]{10} [0-9:.]+ [-+][0-9]{4}) +[!-~]+ TR ",
        r"[!-~]+ [0-9]+ (?<client>[!-~]+) [0-9]+ ",
    ))
});
/// The user, the request's method and host, the status, twelve fields on how it was served, and the
/// rest of the request.
static ACCESS_REST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\S+ \S+ (?<method>[-A-Z]+) \S+ (?<host>\S+) \S+ (?<status>[0-9]+) (?:\S+ ){12}",
        r"(?<path>\S+) (?<query>\S+) (?<referer>\S+)",
        r#"(?: (?<cookie>.*?) "(?<agent>.*?)" +[0-9A-Fa-f.:]+ [0-9]+ )?"#,
    ))
});

fn read(line: &str, _: Decoder) -> Option<LogEntry> {
    let opening = OPENING.captures(line)?;
    let rest = REST.captures(&line[opening.get_match().end()..])?;
    let mut request = wire::request_to(Some(rest["method"].to_owned()), &rest["url"]);
    request.query.take_if(|query| query.is_empty());
    let agent = rest.name("agent").map(|agent| agent.as_str().to_owned());
    target::add_header(
        &mut request,
        "User-Agent",
        agent.filter(|agent| agent != "-"),
    );

    let mut hits = vec![RuleHit::new(Some(opening["attack"].to_owned()), None, &[])];
    hits.extend(quoted_value(&rest["details"]));
    Some(LogEntry {
        time: Some(opening["time"].to_owned()),
        source_ip: Some(opening["client"].to_owned()),
        blocked: is_blocking(Some(opening["action"].to_owned())),
        request: Some(request),
        hits,
        ..piece_of_request(line)
    })
}

fn read_access(line: &str, _: Decoder) -> Option<LogEntry> {
    let opening = ACCESS_OPENING.captures(line)?;
    let rest = ACCESS_REST.captures(&line[opening.get_match().end()..])?;
    let field = |name| {
        let value = rest.name(name)?.as_str();
        (value != NOTHING && value != "-").then(|| value.to_owned())
    };
    let mut request = wire::request_to(field("method"), &rest["path"]);
    if request.query.as_ref().is_none_or(String::is_empty) {
        request.query = Some(field("query").unwrap_or_default());
    }
    for (header, name) in [
        ("Host", "host"),
        ("User-Agent", "agent"),
        ("Referer", "referer"),
        ("Cookie", "cookie"),
    ] {
        target::add_header(&mut request, header, field(name));
    }
    Some(LogEntry {
        time: Some(opening["time"].to_owned()),
        source_ip: Some(opening["client"].to_owned()),
        status: field("status"),
        request: Some(request),
        ..piece_of_request(line)
    })
}

/// An entry with the request id that ends a line. Old firmware writes none.
fn piece_of_request(line: &str) -> LogEntry {
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(" (?<id>[0-9a-f]{8,}-[0-9a-f]+)$"));
    let id = ID.captures(line).map(|found| found["id"].to_owned());
    LogEntry {
        is_piece: id.is_some(),
        id,
        ..LogEntry::default()
    }
}

/// The value in details such as `Parameter\="q" value\="1"`.
fn quoted_value(details: &str) -> Option<RuleHit> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:\w+\\?="(?<name>[^"]*)" )?value\\?="(?<value>.*)""#));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([=\[\]"\\])"#));
    let found = VALUE.captures(details)?;
    let name = found.name("name").map_or("value", |name| name.as_str());
    let value = ESCAPE.replace_all(&found["value"], "$1").into_owned();
    Some(RuleHit::loose(vec![values::named(name, value)]))
}
