//! Application Gateway's firewall and access logs.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::{Fidelity, Part};

use super::{property, row};
use crate::fields::Fields;
use crate::logs::entry::{Entry, Hit};
use crate::logs::json::embedded;
use crate::logs::modsecurity::message::locate;
use crate::logs::pattern;

pub fn read(record: Fields) -> Option<Entry> {
    let whole = property(record, &["originalRequestUriWithArgs"]);
    let summarised = || record.first(&["Uri"]).filter(|_| record.has("Detail_Data"));
    let target = whole
        .clone()
        .or_else(|| property(record, &["requestUri"]))
        .or_else(summarised)?;
    let mut entry = row(record, property(record, &["transactionId"]), &target);
    entry.hits.extend(hit(record));
    // The access log keeps the query apart, and version 1 adds parameters of its own to it.
    if let (None, Some(query), Some(request)) = (
        whole,
        property(record, &["requestQuery"]),
        &mut entry.request,
    ) {
        let is_added = |pair: &&str| {
            ["X-AzureApplicationGateway-", "SERVER-"]
                .iter()
                .any(|own| pair.starts_with(own))
        };
        request.query = Some(
            query
                .split('&')
                .filter(|pair| !is_added(pair))
                .collect::<Vec<_>>()
                .join("&"),
        );
        request.mark(Part::Query, Fidelity::Altered);
    }
    Some(entry)
}

fn hit(record: Fields) -> Option<Hit> {
    let labels: Vec<_> = property(record, &["details.file", "FileDetails", "ruleGroup"])
        .into_iter()
        .collect();
    let data = property(record, &["details.data", "DetailedData"]);
    let mut hit = Hit::new(
        property(record, &["ruleId"]),
        property(record, &["message"]),
        &labels,
    );
    let sentence = property(record, &["details.message", "DetailedMessage"]).unwrap_or_default();
    locate(
        &mut hit,
        &sentence,
        &in_crs_words(&data.unwrap_or_default()),
    );
    // Sentinel's stock rule keeps a set of these, from any number of requests.
    if let Some(set) = record.get("Detail_Data") {
        let parsed = embedded(record, &["Detail_Data"]);
        let items = parsed
            .as_array()
            .map_or(std::slice::from_ref(set), Vec::as_slice);
        items
            .iter()
            .filter_map(|item| item.as_str())
            .for_each(|data| locate(&mut hit, "", &in_crs_words(data)));
        hit.quotes
            .iter_mut()
            .for_each(|(place, _)| place.insert_str(0, "value:"));
        hit.doubt();
    }
    // Rule 0 only totals the score.
    let is_rule = hit.id != "0" && (!hit.id.is_empty() || hit.name.is_some());
    (is_rule || !hit.places.is_empty()).then_some(hit)
}

/// The newer engine writes `{text found within [ARGS:name:value]}`.
pub fn in_crs_words(data: &str) -> String {
    static BRACKETED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s) found within \[([A-Z_]+:[^:]*):(.*?)(?:\]\}?)?\s*$"));
    BRACKETED.replace(data, " found within $1: $2").into_owned()
}
