//! Suricata's EVE log: alerts and HTTP events.
//!
//! The payload, the body and the headers are there only if Suricata was told to log them.

use sentinelsandbox_model::{Fidelity, Part, Request};

use crate::logs::columns::Columns;
use crate::logs::entry::LogEntry;
use crate::record::{Decoder, JsonFields, escapes, headers, target, wire};

const COLUMNS: Columns = Columns {
    time: &["timestamp"],
    source_ip: &["flow.src_ip", "src_ip"],
    action: &["alert.action"],
    status: &["http.status"],
    rule_id: &["alert.signature_id"],
    rule_name: &["alert.signature"],
    labels: &["alert.category", "alert.metadata.tag"],
    method: &["http.http_method"],
    url: &["http.url"],
    headers: &[
        ("Host", &["http.hostname"]),
        ("User-Agent", &["http.http_user_agent"]),
        ("Referer", &["http.http_refer"]),
        ("X-Forwarded-For", &["http.xff"]),
    ],
    ..Columns::NONE
};

/// The length at which Suricata cuts a header's value, with no mark.
const HEADER_LIMIT: usize = 2047;
/// The field that holds the body in base64.
const BODY: &str = "http.http_request_body";

/// Whether a record is an EVE event about something other than a request, such as a DNS query.
pub fn is_other_event(record: JsonFields) -> bool {
    if !record.has_any(&["flow_id", "stats"]) {
        return false;
    }
    record
        .text("event_type")
        .is_some_and(|kind| kind != "alert" && kind != "http")
}

pub fn read(record: JsonFields, decoder: Decoder) -> Option<LogEntry> {
    let flow = record.text("flow_id")?;
    if !record.has("event_type") || is_other_event(record) {
        return None;
    }
    let mut entry = COLUMNS.read(record);
    if let Some(transaction) = record.first(&["tx_id"]) {
        entry.id = Some(format!("{flow}-{transaction}"));
        entry.is_piece = true;
    }
    if let Some(request) = &mut entry.request {
        add_headers(request, record);
        add_body(request, record, decoder);
        // Suricata writes a byte that is not UTF-8 as `\xhh`, and a client's own `\x` unchanged.
        if record
            .text("http.url")
            .is_some_and(|url| url.contains(r"\x"))
        {
            target::mark_target(request, Fidelity::Altered);
        }
    }
    if let Some(sent) = request_in_payload(record, decoder) {
        entry.request = Some(match entry.request {
            Some(logged) => fuller_request(logged, sent, record, decoder),
            None => sent,
        });
    }
    Some(entry)
}

/// Adds the list of headers, which may hold only those that Suricata's settings name.
fn add_headers(request: &mut Request, record: JsonFields) {
    if let Some(logged) = record.get("http.request_headers") {
        headers::add_some(request, headers::in_known_shape(logged));
    }
    let mut all = request.headers.iter().flatten();
    if all.any(|(_, value)| value.len() >= HEADER_LIMIT) {
        request.mark(Part::Headers, Fidelity::Cut);
    }
}

/// Adds the body. Its printable form has a dot for every other byte, so it comes second.
fn add_body(request: &mut Request, record: JsonFields, decoder: Decoder) {
    if let Some(body) = base64_field(record, BODY, decoder) {
        request.body = Some(body);
    } else if let Some(printable) = record.first(&["http.http_request_body_printable"]) {
        request.body = Some(printable);
        request.mark(Part::Body, Fidelity::Altered);
    }
}

/// The better of the request in the `http` fields and the one in the payload.
fn fuller_request(
    logged: Request,
    mut sent: Request,
    record: JsonFields,
    decoder: Decoder,
) -> Request {
    // A stream's payload can start at an earlier request than the one that matched.
    if logged.path != sent.path || logged.query != sent.query {
        return logged;
    }
    let body_length = |request: &Request| Some(decoder.length(request.body.as_ref()?));
    if record.has(BODY) && body_length(&logged) > body_length(&sent) {
        sent.body = logged.body;
    }
    sent
}

/// The request in the stream's bytes, or else in their printable form.
fn request_in_payload(record: JsonFields, decoder: Decoder) -> Option<Request> {
    if let Some(payload) = base64_field(record, "payload", decoder)
        && let Some(request) = leading_request(&payload, decoder)
    {
        return Some(request);
    }
    let mut request = leading_request(&record.first(&["payload_printable"])?, decoder)?;
    target::mark_all(&mut request, Fidelity::Altered);
    Some(request)
}

/// The request that a payload starts with. A payload may also be a response, or start in a body.
fn leading_request(payload: &str, decoder: Decoder) -> Option<Request> {
    let (_method, target) = payload.split_once(' ')?;
    if !target.starts_with(['/', 'h']) {
        return None;
    }
    wire::whole_request(payload, "\r\n", decoder)
}

fn base64_field(record: JsonFields, name: &str, decoder: Decoder) -> Option<String> {
    escapes::from_base64(&record.first(&[name])?, decoder)
}
