//! Makes a request of a logged URL, without decoding or normalising any of it.

use sentinelsandbox_model::host::without_port;
use sentinelsandbox_model::{Fidelity, Part, Request};

/// A request with the path and query of a whole target: `/p?q`, `https://host/p?q` or `host/p?q`.
///
/// A host becomes the only header, and the headers are marked partial.
pub fn request_for(target: &str) -> Request {
    let mut request = Request::default();
    let mut path_and_query = target;
    if let Some((host, rest)) = split_host(target) {
        let host = host.trim_end_matches(':').to_owned();
        add_header(&mut request, "Host", Some(host));
        path_and_query = rest;
    }
    let (path, query) = path_and_query
        .split_once('?')
        .unwrap_or((path_and_query, ""));
    let path = if path.is_empty() { "/" } else { path };
    request.path = Some(path.to_owned());
    request.query = Some(query.to_owned());
    request
}

/// A target's host and what follows it, if it names a host.
fn split_host(target: &str) -> Option<(&str, &str)> {
    let without_scheme = match target.split_once("://") {
        Some((scheme, rest)) if is_scheme(scheme) => rest,
        _ => target,
    };
    let host_end = without_scheme
        .find(['/', '?'])
        .unwrap_or(without_scheme.len());
    let (host, rest) = without_scheme.split_at(host_end);
    is_host(host).then_some((host, rest))
}

fn is_scheme(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic())
}

fn is_host(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
}

/// Adds one header from a log that keeps only a few, unless the request has it already.
pub fn add_header(request: &mut Request, name: &str, value: Option<String>) {
    let Some(value) = value else { return };
    if request.header_values(name).next().is_none() {
        if request.headers.is_none() {
            request.mark(Part::Headers, Fidelity::Partial);
        }
        let headers = request.headers.get_or_insert_default();
        headers.push((name.to_owned(), value));
        return;
    }
    // A URL's host is not always the Host header, and the WAF may have matched either of them.
    let is_known = request
        .header_values(name)
        .any(|known| is_same_host(known, &value));
    if !is_known && has_partial_headers(request) {
        request.mark(Part::Headers, Fidelity::Altered);
    }
}

fn is_same_host(one: &str, other: &str) -> bool {
    without_port(one).to_lowercase() == without_port(other).to_lowercase()
}

/// Whether a request's headers are marked as only some of those sent, and as nothing worse.
pub fn has_partial_headers(request: &Request) -> bool {
    request.fidelity.get(&Part::Headers) == Some(&Fidelity::Partial)
}

/// Lowers the fidelity of the path and the query.
pub fn mark_target(request: &mut Request, fidelity: Fidelity) {
    request.mark(Part::Path, fidelity);
    request.mark(Part::Query, fidelity);
}

/// Lowers the fidelity of every part that a request has.
pub fn mark_all(request: &mut Request, fidelity: Fidelity) {
    for part in Part::ALL {
        if request.fidelity_of(part) != Fidelity::Absent {
            request.mark(part, fidelity);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_keeps_its_bytes() {
        for target in [
            "/a/../%2e?q=http://x/?y#z",
            "https://h.example:/a/../%2e?q=http://x/?y#z",
            "h.example/a/../%2e?q=http://x/?y#z",
        ] {
            let request = request_for(target);
            assert_eq!(
                (request.path.as_deref(), request.query.as_deref()),
                (Some("/a/../%2e"), Some("q=http://x/?y#z"))
            );
            assert_eq!(
                request.header_values("host").next(),
                target.contains("h.example").then_some("h.example")
            );
        }
        assert_eq!(request_for("../../x").path.as_deref(), Some("../../x"));
    }

    #[test]
    fn a_host_header_that_the_url_contradicts_is_not_whole() {
        for (host, fidelity) in [
            ("H.example:443", Fidelity::Partial),
            ("other.example", Fidelity::Altered),
        ] {
            let mut request = request_for("https://h.example/");
            add_header(&mut request, "Host", Some(host.to_owned()));
            assert_eq!(request.fidelity_of(Part::Headers), fidelity, "{host}");
        }
    }
}
