//! Akamai's SIEM events, as its API gives them or as a connector has decoded them.
//! They hold no body.

use sentinelsandbox_model::{Fidelity, Part, Request};
use serde_json::{Map, Value};

use crate::logs::columns::Columns;
use crate::logs::entry::{LogEntry, is_blocking};
use crate::logs::hit::RuleHit;
use crate::logs::values;
use crate::record::{Decoder, JsonFields, escapes, headers};

const COLUMNS: Columns = Columns {
    id: &["httpMessage.requestId"],
    time: &["httpMessage.start"],
    source_ip: &["attackData.clientIP"],
    status: &["httpMessage.status"],
    method: &["httpMessage.method"],
    path: &["httpMessage.path"],
    query: &["httpMessage.query"],
    headers: &[("Host", &["httpMessage.host"])],
    ..Columns::NONE
};

/// The lists under `attackData` that describe the rules. The first holds their ids.
const RULE_LISTS: [&str; 6] = [
    "rules",
    "ruleMessages",
    "ruleTags",
    "ruleSelectors",
    "ruleData",
    "ruleActions",
];

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    for rule in rules(record) {
        // Connectors differ on whether a rule's keys are plural.
        let field = |name: &str| JsonFields(&rule).first(&[name, name.trim_end_matches('s')]);
        let tags = field("ruleTags");
        let mut hit = RuleHit::new(field("rules"), field("ruleMessages"), tags.as_slice());
        if let Some(selector) = field("ruleSelectors") {
            hit.note_match(&selector, field("ruleData"));
        }
        entry.blocked = entry.blocked.max(is_blocking(field("ruleActions")));
        entry.hits.push(hit);
    }
    if let Some(request) = &mut entry.request {
        set_headers(request, record, decoder);
        // With no plain equals sign, the query may have been encoded a second time.
        if let Some(query) = &request.query
            && query.contains('%')
            && !query.contains('=')
        {
            let decoded = escapes::percent_decoded(query, decoder);
            entry.hits.push(RuleHit::loose(values::of_form(&decoded)));
        }
    }
    Some(entry)
}

/// Reads the API's percent-encoded block of headers, or a connector's map of them.
fn set_headers(request: &mut Request, record: JsonFields, decoder: Decoder) {
    match record.get("httpMessage.requestHeaders") {
        Some(Value::String(encoded)) => {
            let block = escapes::percent_decoded(encoded, decoder);
            headers::set_lines(request, block.lines());
            if !block.ends_with('\n') {
                request.mark(Part::Headers, Fidelity::Cut);
            }
        }
        Some(map) => headers::add_some(request, headers::in_known_shape(map)),
        None => {}
    }
}

/// An object for each rule. The API gives a list for each key instead, to be paired by position.
fn rules(record: JsonFields) -> Vec<Value> {
    if let Some(Value::Array(decoded)) = record.get("attackData.rules") {
        return decoded.clone();
    }
    let lists = RULE_LISTS.map(|name| decoded_list(record, name));
    let mut rules = Vec::new();
    for position in 0..lists[0].len() {
        let mut rule = Map::new();
        for (name, list) in RULE_LISTS.iter().zip(&lists) {
            if let Some(Some(text)) = list.get(position) {
                rule.insert((*name).to_owned(), text.as_str().into());
            }
        }
        rules.push(rule.into());
    }
    rules
}

/// One of the API's lists: items in base64, joined by semicolons, and then percent-encoded.
fn decoded_list(record: JsonFields, name: &str) -> Vec<Option<String>> {
    let encoded = record
        .text(&format!("attackData.{name}"))
        .unwrap_or_default();
    escapes::percent_decoded(&encoded, Decoder::Lossy)
        .trim_end_matches(';')
        .split(';')
        .map(|item| escapes::from_base64(item, Decoder::Lossy))
        .collect()
}
