//! Splunk's Common Information Model: the Web data model, with the rule from Intrusion Detection.

use serde_json::Value;

use super::columns::Columns;
use super::entry::Entry;
use crate::fields::Fields;

const COLUMNS: Columns = Columns {
    time: &["_time", "firstTime"],
    source_ip: &["src", "src_ip", "clientip"],
    action: &["action"],
    status: &["status"],
    rule_id: &["signature_id", "rule_id"],
    rule_name: &["signature", "rule_name"],
    labels: &["category", "attack_type"],
    method: &["http_method", "method"],
    url: &["url", "uri"],
    path: &["uri_path"],
    query: &["uri_query"],
    headers: &[
        ("Host", &["url_domain", "site"]),
        ("User-Agent", &["http_user_agent", "useragent"]),
        ("Referer", &["http_referrer", "http_referer", "referer"]),
        ("Content-Type", &["http_content_type"]),
        ("Cookie", &["cookie"]),
    ],
    body: &["form_data"],
    ..Columns::NONE
};

pub fn read(record: Fields) -> Option<Entry> {
    let row = record
        .0
        .as_object()?
        .iter()
        .filter(|(_, value)| value.as_str() != Some(""));
    let row: Value = row
        .map(|(name, value)| (plain_name(name), value.clone()))
        .collect();
    COLUMNS.read_if_any(Fields(&row))
}

/// A field's name without the function that `stats` puts round it, or its data model.
fn plain_name(name: &str) -> String {
    let name = name.to_lowercase();
    let call = name.strip_suffix(')').and_then(|call| call.split_once('('));
    let is_selection = |function: &str| {
        ["values", "list", "first", "last", "earliest", "latest"].contains(&function)
    };
    let field = call
        .filter(|(function, _)| is_selection(function))
        .map_or(name.as_str(), |(_, field)| field);
    field
        .trim_start_matches("web.")
        .trim_start_matches("ids_attacks.")
        .to_owned()
}
