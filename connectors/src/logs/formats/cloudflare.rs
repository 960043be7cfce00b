//! Cloudflare's firewall events: one per rule, with no body and few headers.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, target};

const COLUMNS: Columns = Columns {
    id: &["RayID"],
    time: &["Datetime", "EdgeStartTimestamp"],
    source_ip: &["ClientIP"],
    action: &["Action", "SecurityAction"],
    status: &["EdgeResponseStatus"],
    rule_id: &["RuleID", "SecurityRuleID"],
    rule_name: &[
        "Description",
        "Metadata.rule_message",
        "SecurityRuleDescription",
    ],
    method: &["ClientRequestMethod"],
    url: &["ClientRequestURI"],
    path: &["ClientRequestPath"],
    query: &["ClientRequestQuery"],
    headers: &[
        ("Host", &["ClientRequestHost"]),
        ("User-Agent", &["ClientRequestUserAgent"]),
        ("Referer", &["ClientRequestReferer"]),
    ],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    entry.is_piece = entry.id.is_some();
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
