//! The host that a request addressed.

use super::request::Request;

/// The name in the request's `Host` header, in lower case and without its port.
///
/// It is `None` unless there is exactly one such header and it holds a plain name, because servers
/// disagree about anything else.
pub fn of(request: &Request) -> Option<String> {
    let mut values = request.header_values("host");
    let (Some(only), None) = (values.next(), values.next()) else {
        return None;
    };
    let name = without_port(only.trim());
    let is_name_character = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if name.is_empty() || !name.chars().all(is_name_character) {
        return None;
    }
    Some(name.to_lowercase())
}

/// The name that a lenient server takes the first `Host` for: before any `:`, and with no last dot.
pub fn as_served(request: &Request) -> Option<String> {
    let name = request.header_values("host").next()?.split(':').next()?;
    let name = name.trim().trim_end_matches('.');
    (!name.is_empty()).then(|| name.to_lowercase())
}

/// A host without the port that may end it. Its case is kept.
pub fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_plain_name_is_a_host() {
        for (values, host) in [
            (&["Shop.example:443"][..], Some("shop.example")),
            (&["shop.example:http"], None),
            (&["a.example", "b.example"], None),
            (&[""], None),
        ] {
            let mut request = Request::default();
            request.set_header_bytes(values.iter().map(|value| ("Host", value)));
            assert_eq!(of(&request).as_deref(), host, "{values:?}");
        }
    }
}
