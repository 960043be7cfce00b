//! Imperva Cloud WAF, from CEF or from Sentinel's `CommonSecurityLog`.

use std::sync::LazyLock;

use regex::Regex;

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::{JsonFields, headers, json, pattern};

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

/// The class of each type of attack. Imperva writes the type where CEF has the severity.
const ATTACK_TYPES: [(&str, &str); 3] = [("0", "sqli"), ("1", "xss"), ("10", "remote_inclusion")];

pub fn read(record: JsonFields) -> Option<LogEntry> {
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|;)qstr=(?<query>.*?)(?:;[A-Za-z0-9]+=|$)"));
    if !record.is("DeviceVendor", "Incapsula") {
        return None;
    }
    let mut entry = COLUMNS.read(record);
    if let Some(request) = &mut entry.request {
        let additional = json::embedded(record, &["additionalReqHeaders"]);
        headers::add_some(request, headers::in_known_shape(&additional));
        // Sentinel gathers here the keys that it has no column for.
        if let Some(extensions) = record.text("AdditionalExtensions")
            && let Some(found) = QUERY.captures(&extensions)
        {
            request.query = Some(found["query"].to_owned());
        }
    }
    // An access record is named `Normal`. It has SQL injection's type, though no rule fired.
    if let Some(name) = record.first(&["Activity"])
        && name != "Normal"
    {
        entry.hits.push(hit(record, name));
    }
    Some(entry)
}

fn hit(record: JsonFields, name: String) -> RuleHit {
    let attack_type = record.text("LogSeverity");
    let id = record.first(&["cs9"]).or(attack_type.clone());
    let mut hit = RuleHit::new(id, Some(name), &[]);
    for (known_type, class) in ATTACK_TYPES {
        if attack_type.as_deref() == Some(known_type) {
            hit.class = Some(class.to_owned());
        }
    }
    hit
}
