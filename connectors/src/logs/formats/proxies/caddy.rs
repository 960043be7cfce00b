//! Caddy's JSON log.

use super::access;
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, headers};

const ACCESS: Columns = Columns {
    time: &["ts"],
    source_ip: &[
        "request.client_ip",
        "request.remote_ip",
        "request.remote_addr",
    ],
    status: &["status"],
    method: &["request.method"],
    url: &["request.uri"],
    headers: &[("Host", &["request.host"])],
    ..Columns::NONE
};

/// The line that Coraza's module adds to its rules' messages when it stops a request.
const VIOLATION: Columns = Columns {
    id: &["unique_id"],
    url: &["uri"],
    headers: &[("Host", &["hostname"])],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if !is_caddy_record(record) {
        return None;
    }
    if record.has("unique_id") {
        let mut entry = VIOLATION.read_if_any(record)?;
        entry.is_piece = true;
        return Some(entry);
    }
    let mut entry = ACCESS.read_if_any(record)?;
    entry.source_ip = entry.source_ip.map(access::client_ip);
    // Caddy blanks cookies and credentials, so these are never all that was sent.
    if let (Some(request), Some(logged)) = (&mut entry.request, record.get("request.headers")) {
        headers::add_some(request, headers::in_known_shape(logged));
    }
    Some(entry)
}

/// Whether a record is one of Caddy's notes about itself, which names no request.
pub fn is_other_event(record: JsonFields) -> bool {
    is_caddy_record(record) && !record.has_any(&["request", "method", "uri", "url"])
}

fn is_caddy_record(record: JsonFields) -> bool {
    ["level", "ts", "msg"].iter().all(|name| record.has(name))
}
