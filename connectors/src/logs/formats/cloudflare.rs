//! Cloudflare's firewall events and HTTP requests, from Logpush or the GraphQL API. There is an event
//! for each rule, with no body and few headers.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::{JsonFields, target};

const COLUMNS: Columns = Columns {
    id: &["RayID", "rayName"],
    time: &["Datetime", "EdgeStartTimestamp"],
    source_ip: &["ClientIP"],
    action: &["Action", "SecurityAction", "WAFAction"],
    status: &["EdgeResponseStatus"],
    rule_id: &[
        "RuleID",
        "SecurityRuleID",
        "WAFRuleID",
        "SecurityRuleIDs",
        "FirewallMatchesRuleIDs",
    ],
    rule_name: &[
        "Description",
        "Metadata.rule_message",
        "SecurityRuleDescription",
        "WAFRuleMessage",
    ],
    method: &["ClientRequestMethod", "clientRequestHTTPMethodName"],
    url: &["ClientRequestURI"],
    path: &["ClientRequestPath"],
    query: &["ClientRequestQuery"],
    headers: &[
        ("Host", &["ClientRequestHost", "clientRequestHTTPHost"]),
        ("User-Agent", &["ClientRequestUserAgent", "userAgent"]),
        ("Referer", &["ClientRequestReferer"]),
    ],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    entry.is_piece = entry.id.is_some();
    // The GraphQL API gives the metadata as a list of keys and values.
    let mut metadata = record.list("metadata");
    if let Some(message) = metadata.find(|pair| pair.is("key", "rule_message")) {
        let id = record.first(COLUMNS.rule_id);
        entry.hits = vec![RuleHit::new(id, message.text("value"), &[])];
    }
    if let Some(request) = &mut entry.request {
        target::add_header(request, "Referer", referer_from_pieces(record));
    }
    Some(entry)
}

/// The referer of a firewall event, which has a field for each piece of that URL.
fn referer_from_pieces(record: JsonFields) -> Option<String> {
    let host = record.first(&["ClientRefererHost"])?;
    let scheme = record.text("ClientRefererScheme").unwrap_or_default();
    let path = record.text("ClientRefererPath").unwrap_or_default();
    let query = record.text("ClientRefererQuery").unwrap_or_default();
    Some(format!("{scheme}://{host}{path}{query}"))
}
