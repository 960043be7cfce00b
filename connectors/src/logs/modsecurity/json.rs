//! The JSON audit log.

use sentinelsandbox_engine::{Fidelity, Part};

use super::message::{Message, locate};
use crate::fields::Fields;
use crate::logs::entry::{Entry, Hit};
use crate::logs::wire;

pub fn read(record: Fields) -> Option<Entry> {
    let (mut request, prefix) = match record.text("request.request_line") {
        Some(line) => (wire::request_line(&line).unwrap_or_default(), "request"),
        None => {
            let target = record.text("transaction.request.uri")?;
            (
                wire::request_to(record.first(&["transaction.request.method"]), &target),
                "transaction.request",
            )
        }
    };
    let headers = record.get(&format!("{prefix}.headers"));
    wire::set_headers(
        &mut request,
        headers.map(wire::headers_in).unwrap_or_default(),
    );
    request.body = Some(record.texts(&format!("{prefix}.body")).concat());
    // Version 2 rebuilds a multipart body as a form, without its files.
    if let Some(form) = record.first(&["request.fake_body"]) {
        request.body = Some(form);
        request.mark(Part::Body, Fidelity::Altered);
    }

    let status = record.first(&[
        "transaction.response.http_code",
        "transaction.response.status",
        "response.status",
    ]);
    let mut hits: Vec<_> = record
        .texts("audit_data.messages")
        .iter()
        .map(|text| Message::parse(text).hit())
        .collect();
    hits.extend(
        record
            .list("transaction.messages")
            .chain(record.list("messages"))
            .map(hit),
    );
    Some(Entry {
        id: record.first(&[
            "transaction.unique_id",
            "transaction.transaction_id",
            "transaction.id",
        ]),
        time: record.first(&[
            "transaction.time_stamp",
            "transaction.time",
            "transaction.timestamp",
        ]),
        source_ip: record.first(&["transaction.client_ip", "transaction.remote_address"]),
        blocked: was_blocked(record, status.as_deref(), &hits),
        status,
        request: Some(request),
        hits,
        is_piece: false,
    })
}

fn hit(message: Fields) -> Hit {
    if let Some(text) = message
        .first(&["error_message"])
        .filter(|_| !message.has("data"))
    {
        return Message::parse(&text).hit();
    }
    let labels = [message.texts("details.tags"), message.texts("data.tags")].concat();
    let mut hit = Hit::new(
        message.first(&["details.ruleId", "data.id"]),
        message.first(&["message"]),
        &labels,
    );
    let data = message
        .first(&["details.data", "data.data"])
        .unwrap_or_default();
    locate(
        &mut hit,
        &message.text("details.match").unwrap_or_default(),
        &data,
    );
    hit
}

fn was_blocked(record: Fields, status: Option<&str>, hits: &[Hit]) -> Option<bool> {
    if let Some(flag) = record.first(&[
        "transaction.is_interrupted",
        "audit_data.action.intercepted",
    ]) {
        return Some(flag == "true");
    }
    if record.has("audit_data") {
        return Some(false);
    }
    // Version 3 does not say, but a 403 after the score was exceeded is its doing.
    match record
        .text("transaction.producer.secrules_engine")?
        .as_str()
    {
        "Enabled" => (status == Some("403") && hits.iter().any(|hit| hit.id.starts_with("949")))
            .then_some(true),
        _ => Some(false),
    }
}
