//! The JSON audit log. Version 2 has the request at the top; version 3 and Coraza nest it.

use sentinelsandbox_model::{Fidelity, Part, Request};

use super::message::RuleMessage;
use super::variables::note_variables;
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::{Decoder, JsonFields, headers, wire};

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    let request = request(record)?;
    let status = record.first(&[
        "transaction.response.http_code",
        "transaction.response.status",
        "response.status",
    ]);
    let mut hits = Vec::new();
    for text in record.texts("audit_data.messages") {
        hits.push(RuleMessage::parse(&text).hit(decoder));
    }
    for message in record
        .list("transaction.messages")
        .chain(record.list("messages"))
    {
        hits.push(hit(message, decoder));
    }
    Some(LogEntry {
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
        is_outcome_doubtful: false,
    })
}

fn request(record: JsonFields) -> Option<Request> {
    let (mut request, prefix) = if let Some(line) = record.text("request.request_line") {
        (wire::request_line(&line).unwrap_or_default(), "request")
    } else {
        let target = record.text("transaction.request.uri")?;
        // The first releases of version 3 call the method the protocol.
        let method = record
            .first(&["transaction.request.method", "transaction.request.protocol"])
            .filter(|word| !word.contains('/'));
        (wire::request_to(method, &target), "transaction.request")
    };
    if let Some(logged) = record.get(&format!("{prefix}.headers")) {
        headers::set_all(&mut request, headers::in_known_shape(logged));
    }
    if let Some(form) = record.first(&["request.fake_body"]) {
        // Version 2 rebuilds a multipart body as a form, without its files.
        request.body = Some(form);
        request.mark(Part::Body, Fidelity::Altered);
    } else {
        // Version 2 writes a body as a list of chunks.
        request.body = Some(record.texts(&format!("{prefix}.body")).concat());
    }
    Some(request)
}

/// The rule in a message of version 3 or Coraza. Coraza may give only the error log's text.
pub fn hit(message: JsonFields, decoder: Decoder) -> RuleHit {
    if !message.has("data")
        && let Some(text) = message.first(&["error_message"])
    {
        return RuleMessage::parse(&text).hit(decoder);
    }
    let id = message.first(&["details.ruleId", "data.id"]);
    let labels = [message.texts("details.tags"), message.texts("data.tags")].concat();
    let mut hit = RuleHit::new(id, message.first(&["message"]), &labels);
    let sentence = message.text("details.match").unwrap_or_default();
    let data = message
        .first(&["details.data", "data.data"])
        .unwrap_or_default();
    note_variables(&mut hit, &sentence, &data);
    hit
}

fn was_blocked(record: JsonFields, status: Option<&str>, hits: &[RuleHit]) -> Option<bool> {
    if let Some(flag) = record.first(&[
        "transaction.is_interrupted",
        "audit_data.action.intercepted",
    ]) {
        let phase = record.first(&["audit_data.action.phase"]);
        return Some(flag == "true" && !matches!(phase.as_deref(), Some("3" | "4" | "5")));
    }
    // Version 2 leaves its flag out when it has let a request through.
    if record.has("audit_data") {
        return Some(false);
    }
    if record.text("transaction.producer.secrules_engine")? != "Enabled" {
        return Some(false);
    }
    // Version 3 has no flag, but a 403 after the score was exceeded is its doing.
    let exceeded_score = hits.iter().any(|hit| hit.id.starts_with("949"));
    if exceeded_score && status == Some("403") {
        Some(true)
    } else {
        None
    }
}
