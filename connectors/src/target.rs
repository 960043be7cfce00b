//! Splits a logged URL without decoding or normalising any of it.

use sentinelsandbox_engine::{Fidelity, Part, Request};

/// A request with the path and query of a whole target: `/p?q`, `https://host/p?q` or `host/p?q`.
///
/// A host becomes the only header, and the headers are marked partial.
pub fn request_for(target: &str) -> Request {
    let is_scheme =
        |scheme: &str| !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphabetic());
    let located = target
        .split_once("://")
        .filter(|(scheme, _)| is_scheme(scheme))
        .map_or(target, |(_, rest)| rest);
    let (host, rest) = located.split_at(located.find(['/', '?']).unwrap_or(located.len()));
    let is_host = host.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
        && host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
    let rest = if is_host { rest } else { target };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));

    let mut request = Request::default();
    request.path = Some(if path.is_empty() { "/" } else { path }.to_owned());
    request.query = Some(query.to_owned());
    add_header(
        &mut request,
        "Host",
        is_host.then(|| host.trim_end_matches(':').to_owned()),
    );
    request
}

/// Adds one header from a log that keeps only a few, unless the request has it already.
pub fn add_header(request: &mut Request, name: &str, value: Option<String>) {
    let Some(value) = value else { return };
    if request.header_values(name).next().is_some() {
        // A URL's host is not always the Host header, and either may be the one that the WAF matched.
        let differs = !request
            .header_values(name)
            .any(|known| without_port(known) == without_port(&value));
        if differs && request.fidelity.get(&Part::Headers) == Some(&Fidelity::Partial) {
            request.mark(Part::Headers, Fidelity::Altered);
        }
        return;
    }
    if request.headers.is_none() {
        request.mark(Part::Headers, Fidelity::Partial);
    }
    request
        .headers
        .get_or_insert_default()
        .push((name.to_owned(), value));
}

fn without_port(host: &str) -> String {
    host.rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name)
        .to_lowercase()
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
