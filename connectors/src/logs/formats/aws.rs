//! AWS WAF: its own JSON, Splunk's flattening of it, Sentinel's `AWSWAF` table, and its samples.
//! It logs no body.

use sentinelsandbox_model::Request;
use serde_json::Value;

use crate::logs::entry::{LogEntry, is_blocking};
use crate::logs::hit::RuleHit;
use crate::record::headers::{self, Headers};
use crate::record::json::{elements, embedded};
use crate::record::{JsonFields, wire};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if record.has("httpRequest.uri") {
        return read_parts(record, record, "httpRequest.");
    }
    if !record.has_any(&["WebaclId", "TerminatingRuleId", "Args"]) {
        return None;
    }
    // Sentinel's table has the request as JSON in one column, and may leave the others empty.
    let whole = embedded(record, &["HttpRequest"]);
    read_parts(record, JsonFields(&whole), "").or_else(|| read_parts(record, record, ""))
}

/// One of the requests in a reply to `get-sampled-requests`.
pub fn read_sample(record: JsonFields) -> Option<LogEntry> {
    if !record.has_any(&["Weight", "RuleNameWithinRuleGroup"]) {
        return None;
    }
    let method = record.first(&["Request.Method"]);
    let mut request = wire::request_to(method, &record.text("Request.URI")?);
    // Some samples leave the query out.
    request.query.take_if(|query| query.is_empty());
    let logged_headers = embedded(record, &["Request.Headers"]);
    headers::set_all(&mut request, headers::in_known_shape(&logged_headers));
    let rule = record.first(&["RuleNameWithinRuleGroup"]);
    Some(LogEntry {
        time: record.text("Timestamp"),
        source_ip: record.text("Request.ClientIP"),
        blocked: is_blocking(record.text("Action")),
        status: record.text("ResponseCodeSent"),
        request: Some(request),
        hits: Vec::from_iter(rule.map(|id| hit(Some(id), &Value::Null))),
        ..LogEntry::default()
    })
}

/// Reads a record whose request's parts are in `parts`, under names with this prefix.
fn read_parts(record: JsonFields, parts: JsonFields, prefix: &str) -> Option<LogEntry> {
    let part = |name: &str| parts.text(&format!("{prefix}{name}"));
    // A row with several URIs is a summary, which is left to the common schemas.
    let path = part("uri")?;

    let mut request = Request::default();
    request.method = part("httpMethod").filter(|method| !method.is_empty() && method != "REDACTED");
    if !path.is_empty() {
        request.path = Some(path);
    }
    request.query = part("args");
    let logged_headers = embedded(parts, &[&format!("{prefix}headers")]);
    if logged_headers.is_array() {
        headers::set_all(&mut request, headers::in_known_shape(&logged_headers));
    } else {
        // Wazuh makes a map of the list, and keeps only the well-known names.
        headers::add_some(&mut request, headers::in_known_shape(&logged_headers));
    }
    headers::add_some(&mut request, flattened_headers(record));
    Some(LogEntry {
        id: part("requestId"),
        time: record.first(&["timestamp", "TimeGenerated"]),
        source_ip: part("clientIp"),
        blocked: is_blocking(record.text("action")),
        status: record.text("responseCodeSent"),
        request: Some(request),
        hits: hits(record),
        is_piece: false,
        is_outcome_doubtful: false,
    })
}

/// The headers in Splunk's two lists, of names and of values.
///
/// Splunk drops empty values from its lists, so these may not be all, and may not line up.
fn flattened_headers(record: JsonFields) -> Headers {
    let mut names = record.texts("httpRequest.headers{}.name");
    let values = record.texts("httpRequest.headers{}.value");
    names.resize(values.len(), String::new());
    names.into_iter().zip(values).collect()
}

/// The rule that ended the inspection, then those in rule groups, then those that only counted.
///
/// Each field has AWS's name, or the one that Elastic's integration gives it.
pub fn hits(record: JsonFields) -> Vec<RuleHit> {
    let mut hits = Vec::new();
    if let Some(id) = record.first(&["terminatingRuleId", "rule.id"])
        && id != "Default_Action"
    {
        hits.push(hit(
            Some(id),
            &embedded(
                record,
                &[
                    "terminatingRuleMatchDetails",
                    "aws.waf.terminating_rule_match_details",
                ],
            ),
        ));
    }
    for group in elements(&embedded(
        record,
        &["ruleGroupList", "aws.waf.rule_group_list"],
    )) {
        if let Some(rule) = group.get("terminatingRule") {
            hits.push(listed_hit(JsonFields(rule)));
        }
        hits.extend(group.list("nonTerminatingMatchingRules").map(listed_hit));
        hits.extend(group.list("excludedRules").map(listed_hit));
    }
    let counted = embedded(
        record,
        &[
            "nonTerminatingMatchingRules",
            "aws.waf.non_terminating_matching_rules",
        ],
    );
    hits.extend(elements(&counted).map(listed_hit));

    if hits.iter().all(|hit| hit.class.is_none()) {
        let labels: Vec<_> = elements(&embedded(record, &["aws.waf.labels", "labels"]))
            .filter_map(|label| label.text("name"))
            .collect();
        if let Some(labelled) = RuleHit::if_any(None, None, &labels) {
            hits.push(labelled);
        }
    }
    hits
}

fn listed_hit(rule: JsonFields) -> RuleHit {
    hit(rule.text("ruleId"), &embedded(rule, &["ruleMatchDetails"]))
}

fn hit(id: Option<String>, details: &Value) -> RuleHit {
    let conditions: Vec<_> = elements(details)
        .filter_map(|detail| detail.text("conditionType"))
        .collect();
    let mut hit = RuleHit::new(id, None, &conditions);
    for detail in elements(details) {
        let location = location(detail);
        // The data is tokens with gaps between them, so it serves only for the unlogged body.
        let tokens = (location == "body").then(|| detail.texts("matchedData").join(" "));
        hit.note_match(&location, tokens);
    }
    if hit.id.to_lowercase().ends_with("_body") {
        hit.note_match("body", None);
    }
    hit
}

/// Where a rule matched, in the words of `rule.matched`.
fn location(detail: JsonFields) -> String {
    let theirs = detail.text("location").unwrap_or_default();
    match (theirs.as_str(), detail.first(&["matchedFieldName"])) {
        ("HEADER", Some(name)) => format!("header:{name}"),
        ("ALL_QUERY_ARGS" | "SINGLE_QUERY_ARG" | "QUERY_STRING", _) => "query".to_owned(),
        ("URI" | "URI_PATH", _) => "path".to_owned(),
        ("JSON_BODY" | "UNKNOWN", _) => "body".to_owned(),
        (other, _) => other.to_lowercase(),
    }
}
