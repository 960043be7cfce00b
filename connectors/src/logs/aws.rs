//! AWS WAF: its own JSON, Splunk's flattening of it, and Sentinel's `AWSWAF` table. It logs no body.

use sentinelsandbox_engine::Request;
use serde_json::Value;

use super::entry::{Entry, Hit, is_blocking};
use super::json::{elements, embedded};
use super::wire;
use crate::fields::Fields;

pub fn read(record: Fields) -> Option<Entry> {
    let is_table = record.has("Uri")
        && ["WebaclId", "TerminatingRuleId", "Args"]
            .iter()
            .any(|name| record.has(name));
    if !is_table && !record.has("httpRequest.uri") {
        return None;
    }
    let prefix = if is_table { "" } else { "httpRequest." };
    let part = |name: &str| record.text(&format!("{prefix}{name}"));
    let mut request = Request::default();
    request.method =
        part("httpMethod").filter(|method| !["", "REDACTED"].contains(&method.as_str()));
    // A list of several is a summary, which the common schema reads.
    request.path = Some(part("uri")?).filter(|path| !path.is_empty());
    request.query = part("args");
    wire::set_headers(
        &mut request,
        wire::headers_in(&embedded(record, &[&format!("{prefix}headers")])),
    );
    // Splunk drops empty values from its lists, so these may not be all, or line up.
    let names = record
        .texts("httpRequest.headers{}.name")
        .into_iter()
        .chain(std::iter::repeat(String::new()));
    wire::add_headers(
        &mut request,
        names.zip(record.texts("httpRequest.headers{}.value")),
    );
    Some(Entry {
        id: part("requestId"),
        time: record.first(&["timestamp", "TimeGenerated"]),
        source_ip: part("clientIp"),
        blocked: is_blocking(record.text("action")),
        status: record.text("responseCodeSent"),
        request: Some(request),
        hits: hits(record),
        is_piece: false,
    })
}

fn hits(record: Fields) -> Vec<Hit> {
    let (groups, counted) = (
        embedded(record, &["ruleGroupList"]),
        embedded(record, &["nonTerminatingMatchingRules"]),
    );
    let in_groups = elements(&groups).flat_map(|group| {
        let others = group
            .list("nonTerminatingMatchingRules")
            .chain(group.list("excludedRules"));
        group
            .get("terminatingRule")
            .map(Fields)
            .into_iter()
            .chain(others)
    });
    let terminating = record
        .first(&["terminatingRuleId"])
        .filter(|id| id != "Default_Action");
    let mut hits = Vec::new();
    if terminating.is_some() {
        hits.push(hit(
            terminating,
            &embedded(record, &["terminatingRuleMatchDetails"]),
        ));
    }
    let others = in_groups.chain(elements(&counted));
    hits.extend(
        others.map(|rule| hit(rule.text("ruleId"), &embedded(rule, &["ruleMatchDetails"]))),
    );
    if hits.iter().all(|hit| hit.class.is_none()) {
        let labels: Vec<_> = elements(&embedded(record, &["labels"]))
            .filter_map(|label| label.text("name"))
            .collect();
        hits.extend(Hit::if_any(None, None, &labels));
    }
    hits
}

fn hit(id: Option<String>, details: &Value) -> Hit {
    let conditions: Vec<_> = elements(details)
        .filter_map(|detail| detail.text("conditionType"))
        .collect();
    let mut hit = Hit::new(id, None, &conditions);
    for detail in elements(details) {
        let place = match (
            detail.text("location").unwrap_or_default().as_str(),
            detail.first(&["matchedFieldName"]),
        ) {
            ("HEADER", Some(name)) => format!("header:{name}"),
            ("ALL_QUERY_ARGS" | "SINGLE_QUERY_ARG" | "QUERY_STRING", _) => "query".to_owned(),
            ("URI" | "URI_PATH", _) => "path".to_owned(),
            ("JSON_BODY" | "UNKNOWN", _) => "body".to_owned(),
            (other, _) => other.to_lowercase(),
        };
        // These are tokens with gaps between them, so they serve only where nothing else is logged.
        hit.found(
            &place,
            (place == "body").then(|| detail.texts("matchedData").join(" ")),
        );
    }
    if hit.id.to_lowercase().ends_with("_body") {
        hit.found("body", None);
    }
    hit
}
