//! The web session schema of Microsoft's Advanced Security Information Model.

use super::f5;
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{Decoder, JsonFields, json};

const COLUMNS: Columns = Columns {
    id: &["EventOriginalUid", "EventUid"],
    time: &["EventStartTime", "TimeGenerated"],
    source_ip: &["SrcIpAddr"],
    action: &["DvcAction"],
    status: &["HttpStatusCode", "EventResultDetails"],
    rule_id: &["RuleNumber", "ThreatId"],
    rule_name: &["RuleName", "ThreatName"],
    labels: &["ThreatCategory"],
    method: &["HttpRequestMethod"],
    url: &["UrlOriginal", "Url"],
    headers: &[
        ("Host", &["HttpHost"]),
        ("User-Agent", &["HttpUserAgent"]),
        ("Referer", &["HttpReferrer"]),
        ("Content-Type", &["HttpContentType"]),
        ("Cookie", &["HttpCookie"]),
        ("X-Forwarded-For", &["HttpRequestXff"]),
    ],
    ..Columns::NONE
};

/// The fields that only this schema has. Its `Url` alone could be any schema's.
const OWN_NAMES: [&str; 5] = [
    "EventSchema",
    "HttpRequestMethod",
    "UrlOriginal",
    "HttpUserAgent",
    "SrcIpAddr",
];

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    if !record.has_any(&OWN_NAMES) {
        return None;
    }
    let mut entry = COLUMNS.read_if_any(record)?;
    // A row that came from F5 keeps that WAF's copy of the whole request, which is preferred.
    let additional = json::embedded(record, &["AdditionalFields"]);
    if let Some(copy) = JsonFields(&additional).text("Full Request")
        && let Some(request) = f5::copied_request(&copy, decoder)
    {
        entry.request = Some(request);
    }
    Some(entry)
}
