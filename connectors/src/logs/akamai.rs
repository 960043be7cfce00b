//! Akamai's SIEM events, as its API gives them or as a connector has decoded them. They hold no body.

use sentinelsandbox_engine::{Fidelity, Part, Request};
use serde_json::Value;

use super::columns::{Columns, form_values};
use super::entry::{Entry, Hit, is_blocking};
use super::wire;
use crate::fields::Fields;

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

const LISTS: [&str; 6] = [
    "rules",
    "ruleMessages",
    "ruleTags",
    "ruleSelectors",
    "ruleData",
    "ruleActions",
];

pub fn read(record: Fields) -> Option<Entry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    for rule in rules(record) {
        // Connectors differ on whether a rule's keys are plural.
        let field = |name: &str| Fields(&rule).first(&[name, name.trim_end_matches('s')]);
        let mut hit = Hit::new(
            field("rules"),
            field("ruleMessages"),
            field("ruleTags").as_slice(),
        );
        if let Some(selector) = field("ruleSelectors") {
            hit.found(&selector, field("ruleData"));
        }
        entry.blocked = entry.blocked.max(is_blocking(field("ruleActions")));
        entry.hits.push(hit);
    }
    if let Some(request) = &mut entry.request {
        set_headers(request, record);
        // With no plain equals sign, the query may have been encoded a second time.
        if let Some(query) = request
            .query
            .as_ref()
            .filter(|query| !query.contains('=') && query.contains('%'))
        {
            entry
                .hits
                .push(Hit::loose(form_values(&wire::percent_decoded(query))));
        }
    }
    Some(entry)
}

fn set_headers(request: &mut Request, record: Fields) {
    match record.get("httpMessage.requestHeaders") {
        Some(Value::String(encoded)) => {
            let block = wire::percent_decoded(encoded);
            wire::set_header_lines(request, block.lines());
            if !block.ends_with('\n') {
                request.mark(Part::Headers, Fidelity::Cut);
            }
        }
        map => wire::add_headers(request, map.map(wire::headers_in).unwrap_or_default()),
    }
}

/// An object per rule. The API gives a list per key instead, in base64, to be paired by position.
fn rules(record: Fields) -> Vec<Value> {
    if let Some(Value::Array(decoded)) = record.get("attackData.rules") {
        return decoded.clone();
    }
    let lists = LISTS.map(|name| {
        let list = wire::percent_decoded(
            &record
                .text(&format!("attackData.{name}"))
                .unwrap_or_default(),
        );
        list.trim_end_matches(';')
            .split(';')
            .map(wire::from_base64)
            .collect::<Vec<_>>()
    });
    let rule = |position| {
        LISTS
            .iter()
            .zip(&lists)
            .map(|(name, list)| (*name, list.get(position).cloned().flatten()))
            .collect()
    };
    (0..lists[0].len()).map(rule).collect()
}
