//! The security log of open-appsec's agent.
//!
//! It cuts each part at about 1 KB with no mark, and names only its worst match. So its alerts are
//! replayed, and never cleared.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::logs::values;
use crate::record::JsonFields;

const COLUMNS: Columns = Columns {
    id: &["eventData.eventReferenceId"],
    time: &["eventTime"],
    source_ip: &["eventData.sourceIP"],
    action: &["eventData.securityAction"],
    status: &["eventData.httpResponseCode"],
    method: &["eventData.httpMethod"],
    path: &["eventData.httpUriPath"],
    query: &["eventData.httpUriQuery"],
    headers: &[("Host", &["eventData.httpHostName"])],
    body: &["eventData.httpRequestBody"],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if !record.has("eventData.httpMethod") {
        return None;
    }
    let mut entry = COLUMNS.read(record);
    let types = record.first(&["eventData.waapIncidentType"]);
    for name in types.iter().flat_map(|types| types.split(',')) {
        let name = Some(name.trim().to_owned());
        entry.hits.extend(RuleHit::if_any(None, name, &[]));
    }
    if let Some(sample) = record.first(&["eventData.matchedSample"]) {
        let name = record.first(&["eventData.matchedParameter"]);
        let quote = values::named(name.as_deref().unwrap_or("sample"), sample);
        entry.hits.push(RuleHit::loose(vec![quote]));
    }
    Some(entry)
}

/// Whether a record is one of the agent's notes about itself, as when it loads a policy.
pub fn is_other_event(record: JsonFields) -> bool {
    record.has("eventSource") && record.is("eventAudience", "Internal")
}
