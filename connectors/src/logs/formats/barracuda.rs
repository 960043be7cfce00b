//! Barracuda's web firewall log, in its default format. It has no query, but may quote a value.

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

/// The time, the unit, the severity, the attack, both ends of the connection, the rule and its type,
/// the action and its sequel.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<time>[0-9-]{10} [0-9:.]+ [-+][0-9]{4}) +[!-~]+ WF [A-Z]+ (?<attack>[!-~]+) ",
        r"(?<client>[!-~]+) [0-9]+ [!-~]+ [0-9]+ [!-~]+ [!-~]+ (?<action>[A-Z_]+) [!-~]+ \[",
    ))
});
/// The attack's details, the method, the URL, the protocol, the session and the user agent.
static REST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?<details>.*?)\] (?<method>[-A-Z]+) (?<url>.+?) (?:HTTP|TLS|SSL)\S*"#,
        r#"(?: \S+ "(?<agent>.*?)" +[0-9A-Fa-f.:]+ [0-9]+ )?"#,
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
        ..LogEntry::default()
    })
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
