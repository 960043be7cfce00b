//! The web session schema of Microsoft's Advanced Security Information Model.

use super::columns::Columns;
use super::entry::Entry;
use super::f5;
use super::json::embedded;
use crate::fields::Fields;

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

/// Its `Url` alone could be any schema's.
const OWN_NAMES: [&str; 5] = [
    "EventSchema",
    "HttpRequestMethod",
    "UrlOriginal",
    "HttpUserAgent",
    "SrcIpAddr",
];

pub fn read(record: Fields) -> Option<Entry> {
    OWN_NAMES.iter().find(|name| record.has(name))?;
    let mut entry = COLUMNS.read_if_any(record)?;
    let sent = Fields(&embedded(record, &["AdditionalFields"])).text("Full Request");
    entry.request = sent
        .and_then(|sent| f5::raw_request(&sent))
        .or(entry.request);
    Some(entry)
}
