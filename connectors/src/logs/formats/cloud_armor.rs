//! Google Cloud Armor, in a load balancer's request log. It logs no body and few headers.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::JsonFields;

const COLUMNS: Columns = Columns {
    id: &["insertId"],
    time: &["timestamp"],
    source_ip: &["httpRequest.remoteIp"],
    action: &["jsonPayload.enforcedSecurityPolicy.outcome"],
    status: &["httpRequest.status"],
    method: &["httpRequest.requestMethod"],
    url: &["httpRequest.requestUrl"],
    headers: &[
        ("User-Agent", &["httpRequest.userAgent"]),
        ("Referer", &["httpRequest.referer"]),
    ],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    for policy in ["enforcedSecurityPolicy", "previewSecurityPolicy"] {
        entry.hits.extend(policy_hits(record, policy));
    }
    Some(entry)
}

/// The rules of one policy that fired.
fn policy_hits(record: JsonFields, policy: &str) -> Vec<RuleHit> {
    let path = |name: &str| format!("jsonPayload.{policy}.{name}");
    let field = |name: &str| record.text(&path(name));
    let mut hits = Vec::new();
    for id in record.texts(&path("preconfiguredExprIds")) {
        hits.push(RuleHit::new(Some(id), field("name"), &[]));
    }
    // A rule of the admin's own is known by its priority. The default rule accepts, and is no hit.
    if hits.is_empty() && field("outcome").is_some_and(|outcome| outcome != "ACCEPT") {
        hits.push(RuleHit::new(field("priority"), field("name"), &[]));
    }
    // Verbose logging describes one match, however many rules fired.
    if let Some(hit) = hits.first_mut()
        && let Some(field_type) = field("matchedFieldType")
    {
        let location = location(&field_type, field("matchedFieldName"));
        hit.note_match(&location, field("matchedFieldValue"));
    }
    hits
}

/// Where a rule matched, in ModSecurity's words.
fn location(field_type: &str, name: Option<String>) -> String {
    let variable = match field_type {
        "ARG_VALUES" => "ARGS",
        "ARG_NAMES" => "ARGS_NAMES",
        "COOKIE_VALUES" | "COOKIE_NAMES" => "REQUEST_COOKIES",
        "HEADER_VALUES" => "REQUEST_HEADERS",
        "RAW_URI" => "REQUEST_URI",
        "URI_PATH" => "REQUEST_FILENAME",
        other => other,
    };
    match name {
        Some(name) => format!("{variable}:{name}"),
        None => variable.to_owned(),
    }
}
