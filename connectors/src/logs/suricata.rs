//! Suricata's EVE log: alerts and HTTP events. The payload, body and headers are there only if it was told to log them.

use sentinelsandbox_engine::{Fidelity, Part, Request};

use super::columns::Columns;
use super::entry::Entry;
use super::wire;
use crate::fields::Fields;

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

/// Where it cuts a header's value, with no mark.
const HEADER_LIMIT: usize = 2047;

pub fn is_other_event(record: Fields) -> bool {
    let is_eve = record.has("flow_id") || record.has("stats");
    is_eve
        && record
            .text("event_type")
            .is_some_and(|kind| !["alert", "http"].contains(&kind.as_str()))
}

pub fn read(record: Fields) -> Option<Entry> {
    let flow = record
        .text("flow_id")
        .filter(|_| record.has("event_type") && !is_other_event(record))?;
    let mut entry = COLUMNS.read(record);
    entry.id = record
        .first(&["tx_id"])
        .map(|transaction| format!("{flow}-{transaction}"));
    entry.is_piece = entry.id.is_some();
    if let Some(request) = &mut entry.request {
        add_extras(request, record);
    }
    // A stream's payload can start at an earlier request than the one that matched.
    let is_same = |sent: &Request| {
        entry
            .request
            .as_ref()
            .is_none_or(|logged| (&logged.path, &logged.query) == (&sent.path, &sent.query))
    };
    if let Some(mut sent) = payload(record).filter(is_same) {
        let logged = entry.request.take().and_then(|logged| logged.body);
        if logged.as_ref().map(String::len) > sent.body.as_ref().map(String::len)
            && record.has("http.http_request_body")
        {
            sent.body = logged;
        }
        entry.request = Some(sent);
    }
    Some(entry)
}

fn add_extras(request: &mut Request, record: Fields) {
    // The list may be only the headers that its settings name.
    wire::add_headers(
        request,
        record
            .get("http.request_headers")
            .map(wire::headers_in)
            .unwrap_or_default(),
    );
    if request
        .headers
        .iter()
        .flatten()
        .any(|(_, value)| value.len() >= HEADER_LIMIT)
    {
        request.mark(Part::Headers, Fidelity::Cut);
    }
    request.body = record
        .first(&["http.http_request_body"])
        .and_then(|body| wire::from_base64(&body));
    if let (None, Some(body)) = (
        &request.body,
        record.first(&["http.http_request_body_printable"]),
    ) {
        request.body = Some(body);
        request.mark(Part::Body, Fidelity::Altered);
    }
    // It writes bytes that are not UTF-8 as `\xhh`.
    if record
        .text("http.url")
        .is_some_and(|url| url.contains(r"\x"))
    {
        wire::mark_target(request, Fidelity::Altered);
    }
}

fn payload(record: Fields) -> Option<Request> {
    let request = |text: String| {
        let is_request = text
            .split_once(' ')
            .is_some_and(|(_, target)| target.starts_with(['/', 'h']));
        wire::whole_request(&text, "\r\n").filter(|_| is_request)
    };
    record
        .first(&["payload"])
        .and_then(|payload| request(wire::from_base64(&payload)?))
        .or_else(|| {
            let mut printable = request(record.first(&["payload_printable"])?)?;
            wire::distrust(&mut printable);
            Some(printable)
        })
}
