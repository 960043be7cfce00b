//! The attack and traffic logs of FortiWeb and FortiADC, as `key=value` lines or as rows.

use std::sync::LazyLock;

use regex::Regex;

use super::key_values;
use super::text_format::TextFormat;
use crate::logs::columns::Columns;
use crate::logs::entry::{LogEntry, is_blocking};
use crate::record::{JsonFields, pattern};

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    has_record_per_line: true,
    read: |line, _| key_values::read_as_row(pairs(line), read),
};

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"log_id="?[0-9]+"?[ ,]+(?:msg_id=|type=\S+ subtype=\S+ pri=\S+ vd=\S+ msg_id=)"#)
});

const COLUMNS: Columns = Columns {
    id: &["msg_id"],
    time: &["date_time"],
    source_ip: &["src", "src_ip"],
    status: &["http_retcode"],
    rule_id: &["signature_id", "sigid", "log_id"],
    rule_name: &["sub_type", "main_type", "subcat"],
    labels: &["signature_subclass", "attack_type"],
    method: &["http_method"],
    url: &["http_url"],
    query: &["http_qry"],
    headers: &[
        ("Host", &["http_host"]),
        ("User-Agent", &["http_agent", "user_agent"]),
        ("Referer", &["http_refer", "http_referer"]),
        ("Cookie", &["http_cookie"]),
    ],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if !record.has_any(&["log_id", "main_type"]) {
        return None;
    }
    let mut entry = COLUMNS.read_if_any(record)?;
    if let (Some(date), Some(time)) = (record.text("date"), record.text("time")) {
        entry.time = Some(format!("{date} {time}"));
    }
    if record.is("type", "traffic") {
        entry.hits.clear();
    }
    // FortiADC has a key for the query, but not in its attack log.
    if record.has("sigid")
        && let Some(request) = &mut entry.request
    {
        request.query.take_if(|query| query.is_empty());
    }
    finish(&mut entry, record.text("action"));
    Some(entry)
}

/// Mends what FortiWeb spells in its own way in every format: `get`, and `Alert_Deny`.
pub fn finish(entry: &mut LogEntry, action: Option<String>) {
    entry.blocked = is_blocking(action.map(|action| action.replace("Alert_", "")));
    if let Some(request) = &mut entry.request {
        request.method = request.method.as_deref().map(str::to_uppercase);
    }
}

/// The pairs of a line, without those whose value is `none` or `N/A`.
///
/// FortiWeb does not escape a quote, so a quoted value runs to one that a key follows.
fn pairs(line: &str) -> Vec<(&str, String)> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern("[a-z_][a-z0-9_]*="));
    static QUOTED_END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""[ ,]+[a-z_][a-z0-9_]*=|"?\s*$"#));
    let mut pairs = Vec::new();
    let mut rest = line;
    while let Some(key) = KEY.find(rest) {
        rest = &rest[key.end()..];
        let end = if let Some(quoted) = rest.strip_prefix('"') {
            rest = quoted;
            QUOTED_END.find(rest).map(|end| end.start())
        } else {
            rest.find([' ', ','])
        };
        let value;
        (value, rest) = rest.split_at(end.unwrap_or(rest.len()));
        if value != "none" && value != "N/A" {
            pairs.push((key.as_str().trim_end_matches('='), value.to_owned()));
        }
    }
    pairs
}
