//! The Elastic Common Schema.

use sentinelsandbox_model::Fidelity;
use serde_json::json;

use super::modsecurity::message::RuleMessage;
use super::{aws, modsecurity};
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::headers::{self, Headers};
use crate::record::{Decoder, JsonFields, json};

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

const MODSECURITY_DETAILS: &str = "modsec.audit.details";

/// The fields that may hold a map of headers.
/// A map keeps one value of a name that repeats, so the headers stay partial.
const HEADER_MAPS: [&str; 3] = [
    "aws.waf.request.headers",
    "akamai.siem.request.headers",
    "http.request.headers",
];

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    // The integration for ModSecurity has no URL for nginx, unless its port is 80 or 443.
    let mut entry = if record.has(MODSECURITY_DETAILS) {
        COLUMNS.read(record)
    } else {
        COLUMNS.read_if_any(record)?
    };
    if let Some(request) = &mut entry.request {
        for map in HEADER_MAPS {
            headers::add_some(request, headers_under(record, map));
        }
    }
    let own_hits = if record.has_any(&[
        "aws.waf",
        "aws.waf.arn",
        "aws.waf.terminating_rule_match_details",
    ]) {
        aws::hits(record)
    } else {
        modsecurity_hits(record, decoder)
    };
    if !own_hits.is_empty() {
        entry.hits.retain(RuleHit::is_loose);
        entry.hits.extend(own_hits);
    }
    Some(entry)
}

/// The rules' messages as Elastic keeps them: Apache's as text, and nginx's apart from their names.
fn modsecurity_hits(record: JsonFields, decoder: Decoder) -> Vec<RuleHit> {
    let mut names = record.texts("modsec.audit.messages").into_iter();
    let mut hits = Vec::new();
    let details = record.get(MODSECURITY_DETAILS);
    for message in details.into_iter().flat_map(json::one_or_many) {
        let name = names.next();
        if let Some(text) = message.as_str().or(message["value"].as_str()) {
            hits.push(RuleMessage::parse(text).hit(decoder));
        } else {
            let whole = json!({"message": name, "details": message["details"]});
            hits.push(modsecurity::json::hit(JsonFields(&whole), decoder));
        }
    }
    hits
}

/// The headers in a map, which may be an object or be flattened into dotted keys.
fn headers_under(record: JsonFields, map: &str) -> Headers {
    match record.get(map) {
        Some(object) => headers::in_known_shape(object),
        None => headers::under_prefix(record, &format!("{map}.")),
    }
}
