//! Splunk's Common Information Model: the Web data model, with the rule from Intrusion Detection.

use serde_json::Map;

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::JsonFields;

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

/// The functions of `stats` that pass a field's values on unchanged.
const SELECTING_FUNCTIONS: [&str; 6] = ["values", "list", "first", "last", "earliest", "latest"];

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let mut row = Map::new();
    for (name, value) in record.0.as_object()? {
        // Splunk writes a missing field as an empty one.
        if value != "" {
            row.insert(plain_name(name), value.clone());
        }
    }
    COLUMNS.read_if_any(JsonFields(&row.into()))
}

/// A field's name without the function that `stats` puts round it, or its data model.
fn plain_name(name: &str) -> String {
    let name = name.to_lowercase();
    let mut field = name.as_str();
    if let Some(call) = name.strip_suffix(')')
        && let Some((function, argument)) = call.split_once('(')
        && SELECTING_FUNCTIONS.contains(&function)
    {
        field = argument;
    }
    field
        .trim_start_matches("web.")
        .trim_start_matches("ids_attacks.")
        .to_owned()
}
