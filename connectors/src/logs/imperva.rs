//! Imperva Cloud WAF, from CEF or from Sentinel's `CommonSecurityLog`.

use std::sync::LazyLock;

use regex::Regex;

use super::columns::Columns;
use super::entry::{Entry, Hit};
use super::json::embedded;
use super::{cef, pattern, wire};
use crate::fields::Fields;

const COLUMNS: Columns = Columns {
    id: &["deviceExternalId", "fileId"],
    time: &["start", "TimeGenerated"],
    source_ip: &["src", "SourceIP"],
    action: &["act", "DeviceAction"],
    status: &["cn1", "DeviceCustomNumber1"],
    method: &["requestMethod"],
    url: &["request", "RequestURL"],
    query: &["qstr"],
    headers: &[
        ("User-Agent", &["requestClientApplication"]),
        ("Referer", &["ref"]),
        ("X-Forwarded-For", &["xff"]),
    ],
    body: &["postbody"],
    ..Columns::NONE
};

/// The header's severity is the attack's type.
const TYPES: [(&str, &str); 3] = [("0", "sqli"), ("1", "xss"), ("10", "remote_inclusion")];

pub fn read(record: Fields) -> Option<Entry> {
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|;)qstr=(.*?)(?:;[A-Za-z0-9]+=|$)"));
    record
        .text(cef::VENDOR)
        .filter(|vendor| vendor == "Incapsula")?;
    let mut entry = COLUMNS.read(record);
    if let Some(request) = &mut entry.request {
        wire::add_headers(
            request,
            wire::headers_in(&embedded(record, &["additionalReqHeaders"])),
        );
        // Sentinel gathers the keys that it has no column for.
        if let Some(query) =
            QUERY.captures(&record.text("AdditionalExtensions").unwrap_or_default())
        {
            request.query = Some(query[1].to_owned());
        }
    }
    // An access record has SQL injection's code too.
    if let Some(name) = record.first(&["Activity"]).filter(|name| name != "Normal") {
        let code = record.text("LogSeverity");
        let class = TYPES
            .iter()
            .find(|(known, _)| code.as_deref() == Some(known))
            .map(|(_, class)| (*class).to_owned());
        let hit = Hit::new(record.first(&["cs9"]).or(code), Some(name), &[]);
        entry.hits.push(Hit {
            class: class.or(hit.class),
            ..hit
        });
    }
    Some(entry)
}
