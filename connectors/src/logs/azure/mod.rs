//! Azure's WAFs. Their firewall logs have a row per rule, with no method, headers or body.

pub mod front_door;
pub mod gateway;

use super::entry::{Entry, is_blocking};
use super::wire;
use crate::fields::Fields;
use crate::target;

/// A property, as a resource log, `AzureDiagnostics` or a resource's own table spells it.
fn property(record: Fields, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| {
        let column = name.replace('.', "_");
        let typed = ["s", "g", "d"].map(|kind| format!("{column}_{kind}"));
        record.first(&[
            &format!("properties.{name}"),
            name,
            &typed[0],
            &typed[1],
            &typed[2],
        ])
    })
}

/// What the firewall's rows and the access log's rows share. The access log adds the method.
fn row(record: Fields, id: Option<String>, target: &str) -> Entry {
    let mut request = wire::request_to(property(record, &["httpMethod"]), target);
    target::add_header(
        &mut request,
        "Host",
        property(record, &["originalHost", "hostname", "host"]),
    );
    target::add_header(
        &mut request,
        "User-Agent",
        property(record, &["userAgent"]).filter(|agent| agent != "-"),
    );
    Entry {
        is_piece: id.is_some(),
        id,
        time: record.first(&["time", "timeStamp", "TimeGenerated"]),
        source_ip: property(record, &["clientIp"]),
        blocked: is_blocking(property(record, &["action"])),
        status: property(record, &["httpStatus", "httpStatusCode"]),
        request: Some(request),
        hits: Vec::new(),
    }
}
