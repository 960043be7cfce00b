//! Google Cloud Armor, in a load balancer's request log. It logs no body and few headers.

use super::columns::Columns;
use super::entry::{Entry, Hit};
use crate::fields::Fields;

const COLUMNS: Columns = Columns {
    id: &["insertId"],
    time: &["timestamp"],
    source_ip: &["httpRequest.remoteIp"],
    action: &["jsonPayload.enforcedSecurityPolicy.outcome"],
    status: &["httpRequest.status"],
    method: &["httpRequest.requestMethod"],
    url: &["httpRequest.requestUrl"],
    headers: &[
        ("User-Agent", &["httpRequest.userAgent"]),
        ("Referer", &["httpRequest.referer"]),
    ],
    ..Columns::NONE
};

pub fn read(record: Fields) -> Option<Entry> {
    let mut entry = COLUMNS.read_if_any(record)?;
    for policy in ["enforcedSecurityPolicy", "previewSecurityPolicy"] {
        let path = |name: &str| format!("jsonPayload.{policy}.{name}");
        let field = |name: &str| record.text(&path(name));
        let rules = record.texts(&path("preconfiguredExprIds"));
        let mut hits: Vec<_> = rules
            .into_iter()
            .map(|id| Hit::new(Some(id), field("name"), &[]))
            .collect();
        // The policy's default rule lets a request through, and says nothing of it.
        if hits.is_empty() && field("outcome").is_some_and(|outcome| outcome != "ACCEPT") {
            hits.push(Hit::new(field("priority"), field("name"), &[]));
        }
        // Verbose logging describes one match, however many rules fired.
        if let (Some(hit), Some(kind)) = (hits.first_mut(), field("matchedFieldType")) {
            hit.found(
                &place(&kind, field("matchedFieldName")),
                field("matchedFieldValue"),
            );
        }
        entry.hits.extend(hits);
    }
    Some(entry)
}

fn place(kind: &str, name: Option<String>) -> String {
    let kind = match kind {
        "ARG_VALUES" => "ARGS",
        "ARG_NAMES" => "ARGS_NAMES",
        "COOKIE_VALUES" | "COOKIE_NAMES" => "REQUEST_COOKIES",
        "HEADER_VALUES" => "REQUEST_HEADERS",
        "RAW_URI" => "REQUEST_URI",
        "URI_PATH" => "REQUEST_FILENAME",
        other => other,
    };
    name.map_or_else(|| kind.to_owned(), |name| format!("{kind}:{name}"))
}
