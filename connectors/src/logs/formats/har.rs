//! An entry of a HAR file, as browsers and proxies record it.

use sentinelsandbox_model::{Fidelity, Part, Request};
use url::form_urlencoded;

use crate::logs::entry::LogEntry;
use crate::record::{JsonFields, headers, wire};

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let url = url_of(record).filter(|url| is_for_server(url))?;
    // A browser keeps the fragment to itself.
    let target = url.split('#').next()?;
    let mut request = wire::request_to(record.first(&["request.method"]), target);
    if let Some(logged) = record.get("request.headers") {
        let mut sent = headers::in_known_shape(logged);
        // HTTP/2's pseudo-headers only repeat the method and the URL.
        sent.retain(|(name, _)| !name.starts_with(':'));
        headers::set_all(&mut request, sent);
    }
    set_body(&mut request, record);
    Some(LogEntry {
        time: record.text("startedDateTime"),
        status: record.text("response.status"),
        request: Some(request),
        ..LogEntry::default()
    })
}

/// Whether it is an entry for something that the browser answered itself, such as a `data:` URL.
pub fn is_other_event(record: JsonFields) -> bool {
    let own_schemes = [
        "data:",
        "blob:",
        "about:",
        "file:",
        "chrome",
        "moz-extension:",
    ];
    url_of(record).is_some_and(|url| own_schemes.iter().any(|scheme| url.starts_with(scheme)))
}

fn url_of(record: JsonFields) -> Option<String> {
    if !record.has_any(&["startedDateTime", "request.httpVersion"]) {
        return None;
    }
    record.text("request.url")
}

fn is_for_server(url: &str) -> bool {
    ["http", "ws", "/"]
        .iter()
        .any(|start| url.starts_with(start))
}

fn set_body(request: &mut Request, record: JsonFields) {
    request.body = record.first(&["request.postData.text"]);
    if request.body.is_some() || record.list("request.postData.params").next().is_none() {
        return;
    }
    // Some recorders keep only a form's fields.
    let mut form = form_urlencoded::Serializer::new(String::new());
    for field in record.list("request.postData.params") {
        let text = |key| field.text(key).unwrap_or_default();
        form.append_pair(&text("name"), &text("value"));
    }
    request.body = Some(form.finish());
    request.mark(Part::Body, Fidelity::Altered);
}
