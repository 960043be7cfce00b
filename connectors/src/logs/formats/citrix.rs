//! The Web App Firewall of Citrix NetScaler, in its own syslog format. `cef` reads its other one.

use std::sync::LazyLock;

use regex::Regex;

use super::text_format::TextFormat;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::logs::values;
use crate::record::{Decoder, pattern, target};

pub const FORMAT: TextFormat = TextFormat {
    marker: &OPENING,
    has_record_per_line: true,
    read,
};

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r" APPFW (?<check>APPFW_[-A-Za-z_0-9 ]+?) [0-9]+ [0-9]+ : +(?<client>[0-9A-Fa-f.:]+) ")
});

fn read(line: &str, _: Decoder) -> Option<LogEntry> {
    static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://\S+"));
    static TIME: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9/]{10}:[0-9:]{8}(?: GMT)?"));
    let opening = OPENING.captures(line)?;
    let header = &line[..opening.get_match().start()];
    let message = &line[opening.get_match().end()..];
    let mut hits = vec![RuleHit::new(Some(opening["check"].to_owned()), None, &[])];
    hits.extend(quoted_field(message));
    Some(LogEntry {
        time: TIME.find(header).map(|time| time.as_str().to_owned()),
        source_ip: Some(opening["client"].to_owned()),
        blocked: Some(message.ends_with("<blocked>")),
        request: URL
            .find(message)
            .map(|url| target::request_for(url.as_str())),
        hits,
        ..LogEntry::default()
    })
}

/// Whether a line is from another of the appliance's modules than its firewall.
pub fn is_other_line(line: &str) -> bool {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^[-+\w<>.: ]*[0-9/]{10}:[0-9:]{8} +(?:GMT +)?(?:\S+ )?[0-9]+-PPE-[0-9]+ : ",
            r"(?:[a-z]\S* )?(?<module>[A-Z]+) ",
        ))
    });
    HEADER
        .captures(line)
        .is_some_and(|header| &header["module"] != "APPFW")
}

/// The field that a check's message quotes, which may have been in the unlogged body.
pub fn quoted_field(message: &str) -> Option<RuleHit> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#" for (?:field|header|cookie) (?<name>[^=]*)="(?<value>.*)""#));
    let field = FIELD.captures(message)?;
    let quote = values::named(&field["name"], field["value"].to_owned());
    Some(RuleHit::loose(vec![quote]))
}
