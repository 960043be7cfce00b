//! The Open Cybersecurity Schema Framework: HTTP Activity, and Detection Findings that hold requests as evidence.

use super::columns::Columns;
use super::entry::Entry;
use super::wire;
use crate::fields::Fields;
use crate::generic::is_our_finding;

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

const URL_EVIDENCE: Columns = Columns {
    url: &["url.url_string"],
    path: &["url.path"],
    query: &["url.query_string"],
    ..ACTIVITY
};

pub fn read(record: Fields) -> Option<Entry> {
    activity(record).or_else(|| {
        let evidence = record
            .list("evidences")
            .filter_map(|item| activity(item).or_else(|| URL_EVIDENCE.read_if_any(item)));
        let evidence = Entry::combined(evidence);
        (evidence.is_some() || (record.has("finding_info") && !is_our_finding(record))).then(|| {
            let mut finding = ACTIVITY.read(record);
            finding.absorb(evidence.unwrap_or_default());
            finding
        })
    })
}

fn activity(record: Fields) -> Option<Entry> {
    let mut entry = ACTIVITY.read_if_any(record)?;
    // The schema does not say whether a source kept every header.
    if let (Some(request), Some(headers)) =
        (&mut entry.request, record.get("http_request.http_headers"))
    {
        wire::add_headers(request, wire::headers_in(headers));
    }
    if let (Some(hit), Some(place)) = (
        entry.hits.first_mut(),
        record.first(&["firewall_rule.match_location"]),
    ) {
        let tokens = record.texts("firewall_rule.match_details").join(" ");
        hit.found(&place, place.eq_ignore_ascii_case("body").then_some(tokens));
    }
    Some(entry)
}
