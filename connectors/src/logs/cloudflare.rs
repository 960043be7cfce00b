//! Cloudflare's firewall events: one per rule, with no body and few headers.

use super::columns::Columns;
use super::entry::Entry;
use crate::fields::Fields;
use crate::target;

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

pub fn read(record: Fields) -> Option<Entry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    entry.is_piece = entry.id.is_some();
    if let (Some(request), Some(host)) = (&mut entry.request, record.first(&["ClientRefererHost"]))
    {
        let piece = |name: &str| {
            record
                .text(&format!("ClientReferer{name}"))
                .unwrap_or_default()
        };
        let referer = format!(
            "{}://{host}{}{}",
            piece("Scheme"),
            piece("Path"),
            piece("Query")
        );
        target::add_header(request, "Referer", Some(referer));
    }
    Some(entry)
}
