//! Wazuh's alerts. The request is read from `full_log`, as an original; this adds the rule.

use super::columns::Columns;
use super::entry::Entry;
use crate::fields::Fields;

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

/// Its access-log decoder keeps the method and the status under other things' names.
const ACCESS_LOG: Columns = Columns {
    method: &["data.protocol"],
    status: &["data.id"],
    ..COLUMNS
};

pub fn read(record: Fields) -> Option<Entry> {
    if !record.has("rule.level") || !(record.has("decoder.name") || record.has("full_log")) {
        return None;
    }
    let is_access_log = record
        .text("decoder.name")
        .is_some_and(|decoder| decoder.starts_with("web-accesslog"));
    Some(if is_access_log { ACCESS_LOG } else { COLUMNS }.read(record))
}
