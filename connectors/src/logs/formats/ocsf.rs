//! The Open Cybersecurity Schema Framework: HTTP Activity, and Detection Findings that hold
//! requests as evidence.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, echo, headers};

const ACTIVITY: Columns = Columns {
    id: &["http_request.uid", "finding_info.uid", "metadata.uid"],
    time: &["time_dt", "time"],
    source_ip: &["src_endpoint.ip"],
    action: &["disposition", "action"],
    status: &["http_response.code", "http_status"],
    rule_id: &["firewall_rule.uid", "finding_info.analytic.uid"],
    rule_name: &["firewall_rule.name", "finding_info.title"],
    labels: &["firewall_rule.condition", "finding_info.types"],
    method: &["http_request.http_method"],
    url: &["http_request.url.url_string"],
    path: &["http_request.url.path"],
    query: &["http_request.url.query_string", "http_request.args"],
    headers: &[
        ("Host", &["http_request.url.hostname"]),
        ("User-Agent", &["http_request.user_agent"]),
        ("Referer", &["http_request.referrer"]),
    ],
    ..Columns::NONE
};

/// Evidence that is only a URL.
const URL_EVIDENCE: Columns = Columns {
    url: &["url.url_string"],
    path: &["url.path"],
    query: &["url.query_string"],
    ..ACTIVITY
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    activity(record).or_else(|| finding(record))
}

fn finding(record: JsonFields) -> Option<LogEntry> {
    let requests = record
        .list("evidences")
        .filter_map(|item| activity(item).or_else(|| URL_EVIDENCE.read_if_any(item)));
    if let Some(evidence) = LogEntry::combined(requests) {
        let mut finding = ACTIVITY.read(record);
        finding.absorb(evidence);
        return Some(finding);
    }
    if record.has("finding_info") && !echo::is_our_finding(record) {
        return Some(ACTIVITY.read(record));
    }
    None
}

fn activity(record: JsonFields) -> Option<LogEntry> {
    let mut entry = ACTIVITY.read_if_any(record)?;
    // The schema does not say whether a source kept every header.
    if let Some(request) = &mut entry.request
        && let Some(logged) = record.get("http_request.http_headers")
    {
        headers::add_some(request, headers::in_known_shape(logged));
    }
    if let Some(hit) = entry.hits.first_mut()
        && let Some(location) = record.first(&["firewall_rule.match_location"])
    {
        // The details are tokens with gaps between them, so they serve only for the unlogged body.
        let tokens = record.texts("firewall_rule.match_details").join(" ");
        let is_in_body = location.eq_ignore_ascii_case("body");
        hit.note_match(&location, is_in_body.then_some(tokens));
    }
    Some(entry)
}
