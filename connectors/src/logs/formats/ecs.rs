//! The Elastic Common Schema.

use sentinelsandbox_model::Fidelity;
use serde_json::Map;

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::JsonFields;
use crate::record::headers::{self, Headers};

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

/// The fields that may hold a map of headers.
/// A map keeps one value of a name that repeats, so the headers stay partial.
const HEADER_MAPS: [&str; 3] = [
    "aws.waf.request.headers",
    "akamai.siem.request.headers",
    "http.request.headers",
];

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    if let Some(request) = &mut entry.request {
        for map in HEADER_MAPS {
            headers::add_some(request, headers_under(record, map));
        }
    }
    Some(entry)
}

/// The headers in a map, which may be an object or be flattened into dotted keys.
fn headers_under(record: JsonFields, map: &str) -> Headers {
    if let Some(object) = record.get(map) {
        return headers::in_known_shape(object);
    }
    let prefix = format!("{map}.");
    let mut gathered = Map::new();
    for (key, value) in record.0.as_object().into_iter().flatten() {
        if let Some(name) = key.strip_prefix(&prefix) {
            gathered.insert(name.to_owned(), value.clone());
        }
    }
    headers::in_known_shape(&gathered.into())
}
