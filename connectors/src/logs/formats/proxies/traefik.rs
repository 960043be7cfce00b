//! Traefik's JSON access log. Its text log is in the combined format.

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, headers};

const COLUMNS: Columns = Columns {
    time: &["StartUTC", "time"],
    source_ip: &["ClientHost"],
    status: &["DownstreamStatus"],
    method: &["RequestMethod"],
    url: &["RequestPath"],
    headers: &[("Host", &["RequestAddr", "RequestHost"])],
    ..Columns::NONE
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if !record.has_any(&["DownstreamStatus", "RouterName", "ClientAddr"]) {
        return None;
    }
    let mut entry = COLUMNS.read_if_any(record)?;
    if let Some(request) = &mut entry.request {
        headers::add_some(request, headers::under_prefix(record, "request_"));
    }
    Some(entry)
}
