//! Wazuh's alerts. The line in `full_log` is read in its own format, and this adds Wazuh's rule.
//! Its AWS module wraps a record instead.

use super::aws;
use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::JsonFields;

const COLUMNS: Columns = Columns {
    id: &["id"],
    time: &["timestamp"],
    source_ip: &["data.srcip"],
    rule_id: &["rule.id"],
    rule_name: &["rule.description"],
    labels: &["rule.groups"],
    url: &["data.url"],
    ..Columns::NONE
};

/// The fields of Wazuh's access-log decoder, which calls the method `protocol` and the status `id`.
const ACCESS_LOG: Columns = Columns {
    method: &["data.protocol"],
    status: &["data.id"],
    ..COLUMNS
};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    if let Some(wrapped) = record.get("aws").or_else(|| record.get("data.aws"))
        && let Some(entry) = aws::read(JsonFields(wrapped))
    {
        return Some(entry);
    }
    if !record.has("rule.level") || !record.has_any(&["decoder.name", "full_log"]) {
        return None;
    }
    let is_access_log = record
        .text("decoder.name")
        .is_some_and(|decoder| decoder.starts_with("web-accesslog"));
    let columns = if is_access_log { ACCESS_LOG } else { COLUMNS };
    Some(columns.read(record))
}
