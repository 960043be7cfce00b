//! The Elastic Common Schema.

use sentinelsandbox_engine::Fidelity;

use super::columns::Columns;
use super::entry::Entry;
use super::wire;
use crate::fields::Fields;

const COLUMNS: Columns = Columns {
    id: &["http.request.id", "transaction.id", "event.id"],
    time: &["kibana.alert.original_time", "@timestamp"],
    source_ip: &["source.ip", "client.ip", "source.address"],
    action: &["event.action"],
    status: &["http.response.status_code"],
    rule_id: &["rule.id"],
    rule_name: &["rule.name", "rule.description"],
    labels: &["rule.category"],
    method: &["http.request.method"],
    url: &["url.original", "url.full"],
    path: &["url.path"],
    query: &["url.query"],
    // Several of Elastic's pipelines percent-decode these two.
    split_fidelity: Fidelity::Decoded,
    headers: &[
        ("Host", &["url.domain"]),
        ("User-Agent", &["user_agent.original"]),
        ("Referer", &["http.request.referrer"]),
        ("Content-Type", &["http.request.mime_type"]),
    ],
    body: &["http.request.body.content"],
};

/// Maps of headers. A map keeps one value of a repeated name, so the headers stay partial.
const HEADER_MAPS: [&str; 3] = [
    "aws.waf.request.headers",
    "akamai.siem.request.headers",
    "http.request.headers",
];

pub fn read(record: Fields) -> Option<Entry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    if let Some(request) = &mut entry.request {
        wire::add_headers(
            request,
            HEADER_MAPS
                .iter()
                .flat_map(|map| headers_under(record, map)),
        );
    }
    Some(entry)
}

/// The map may be an object, or flattened into dotted keys.
fn headers_under(record: Fields, map: &str) -> wire::Headers {
    let flattened = record
        .0
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| {
            Some((
                key.strip_prefix(map)?.strip_prefix('.')?.to_owned(),
                value.clone(),
            ))
        });
    wire::headers_in(
        &record
            .get(map)
            .cloned()
            .unwrap_or_else(|| flattened.collect()),
    )
}
