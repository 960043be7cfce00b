//! What the rows of Azure's firewall logs and access logs share.

use crate::logs::entry::{LogEntry, is_blocking};
use crate::record::{JsonFields, target, wire};

/// The first of these properties that has a value, however the row's source spells it.
///
/// A resource log nests it, a resource's own table does not, and `AzureDiagnostics` adds its type.
pub fn property(record: JsonFields, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| {
        let column = name.replace('.', "_");
        record.first(&[
            &format!("properties.{name}"),
            name,
            &format!("{column}_s"),
            &format!("{column}_g"),
            &format!("{column}_d"),
        ])
    })
}

/// A row's entry, without its rule. Only an access log gives the method.
pub fn entry(record: JsonFields, id: Option<String>, url: &str) -> LogEntry {
    let mut request = wire::request_to(property(record, &["httpMethod"]), url);
    let host = property(record, &["originalHost", "hostname", "host"]);
    target::add_header(&mut request, "Host", host);
    let agent = property(record, &["userAgent"]).filter(|agent| agent != "-");
    target::add_header(&mut request, "User-Agent", agent);
    LogEntry {
        is_piece: id.is_some(),
        is_outcome_doubtful: false,
        id,
        time: record.first(&["time", "timeStamp", "TimeGenerated"]),
        source_ip: property(record, &["clientIp"]),
        blocked: is_blocking(property(record, &["action"])),
        status: property(record, &["httpStatus", "httpStatusCode"]),
        request: Some(request),
        hits: Vec::new(),
    }
}
