//! Application Gateway's firewall and access logs.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Fidelity, Part};
use serde_json::Value;

use super::row::{self, property};
use crate::logs::entry::LogEntry;
use crate::logs::formats::modsecurity::variables::note_variables;
use crate::logs::hit::RuleHit;
use crate::record::{JsonFields, json, pattern};

/// The field in which Sentinel's stock rule gathers the matched data of any number of requests.
const GATHERED_DATA: &str = "Detail_Data";
/// The id of the rule that only totals the score.
const TOTAL_RULE: &str = "0";

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let id = property(record, &["transactionId"]);
    let mut entry = match property(record, &["originalRequestUriWithArgs"]) {
        Some(original) => row::entry(record, id, &original),
        None => entry_without_original(record, id)?,
    };
    if let Some(hit) = hit(record) {
        entry.hits.push(hit);
    }
    Some(entry)
}

/// The entry of a row that does not keep the target as the client sent it.
fn entry_without_original(record: JsonFields, id: Option<String>) -> Option<LogEntry> {
    let url = match property(record, &["requestUri"]) {
        Some(url) => url,
        None if record.has(GATHERED_DATA) => record.first(&["Uri"])?,
        None => return None,
    };
    let mut entry = row::entry(record, id, &url);
    // The access log keeps the query apart.
    if let Some(query) = property(record, &["requestQuery"])
        && let Some(request) = &mut entry.request
    {
        request.query = Some(without_added_parameters(&query));
        request.mark(Part::Query, Fidelity::Altered);
    }
    Some(entry)
}

/// A query without the parameters that version 1 of the gateway adds to it.
fn without_added_parameters(query: &str) -> String {
    let mut pairs: Vec<_> = query.split('&').collect();
    pairs.retain(|pair| {
        !pair.starts_with("X-AzureApplicationGateway-") && !pair.starts_with("SERVER-")
    });
    pairs.join("&")
}

fn hit(record: JsonFields) -> Option<RuleHit> {
    let group = property(record, &["details.file", "FileDetails", "ruleGroup"]);
    let mut hit = RuleHit::new(
        property(record, &["ruleId"]),
        property(record, &["message"]),
        group.as_slice(),
    );
    let sentence = property(record, &["details.message", "DetailedMessage"]).unwrap_or_default();
    let data = property(record, &["details.data", "DetailedData"]).unwrap_or_default();
    note_data(&mut hit, &sentence, &data);
    note_gathered_data(&mut hit, record);

    let is_rule = hit.id != TOTAL_RULE && (!hit.id.is_empty() || hit.name.is_some());
    if is_rule || !hit.locations.is_empty() {
        Some(hit)
    } else {
        None
    }
}

/// Notes the data of several requests. None of it is known to be this one's, so all of it is loose.
fn note_gathered_data(hit: &mut RuleHit, record: JsonFields) {
    let Some(field) = record.get(GATHERED_DATA) else {
        return;
    };
    match json::embedded(record, &[GATHERED_DATA]) {
        Value::Array(items) => {
            for data in items.iter().filter_map(Value::as_str) {
                note_data(hit, "", data);
            }
        }
        _ => note_data(hit, "", field.as_str().unwrap_or_default()),
    }
    for (location, _) in &mut hit.quotes {
        location.insert_str(0, "value:");
    }
    hit.note_unknown_match();
}

/// Notes the variables that a rule's sentence and data name.
///
/// The newer engine writes `{text found within [ARGS:name:value]}`, which is first put in the Core
/// Rule Set's words.
pub fn note_data(hit: &mut RuleHit, sentence: &str, data: &str) {
    static BRACKETED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s) found within \[([A-Z_]+:[^:]*):(.*?)(?:\]\}?)?\s*$"));
    note_variables(
        hit,
        sentence,
        &BRACKETED.replace(data, " found within $1: $2"),
    );
}
