//! The ways in which a request may take another route than its request line names.
//!
//! The other route may use its inputs differently. So a mirror is applied to such a request only if
//! it declares that very method override.

use percent_encoding::percent_decode_str;
use sentinelsandbox_model::Request;
use sentinelsandbox_model::inputs::Candidate;

/// Headers that frameworks take in place of the method.
pub const METHOD_HEADERS: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];
/// The parameter that they take likewise.
const METHOD_PARAMETER: &str = "_method";
/// Headers that they take in place of the path.
const PATH_HEADERS: [&str; 3] = ["x-original-url", "x-rewrite-url", "x-original-uri"];

/// What a server may take for the end of a segment: a slash or a backslash, encoded or not, a
/// second layer of encoding, and Tomcat's `..;`.
const HIDDEN_SEPARATORS: [&str; 5] = ["%2f", "%5c", "%25", "\\", "..;"];

/// The method that the request asks to be taken for, if any; or why its route cannot be known.
pub fn method_override(
    request: &Request,
    inputs: &[Candidate],
) -> Result<Option<String>, &'static str> {
    let mut headers = request.headers.iter().flatten();
    if headers.any(|(name, _)| replaces_the_path(name)) {
        return Err("The request has a header that may replace its path.");
    }
    let mut methods = Vec::new();
    for input in inputs.iter().filter(|input| input.is_given_value()) {
        if matches!(input.location.as_str(), "query._method" | "body._method") {
            methods.push(input.text.to_uppercase());
        }
    }
    let is_hidden = mentions_of_method_parameter(request) > methods.len();
    for (name, value) in request.headers.iter().flatten() {
        if replaces_the_method(name) {
            methods.push(value.trim().to_uppercase());
        }
    }
    methods.dedup();
    if is_hidden || methods.len() > 1 || !methods.iter().all(|method| is_method(method)) {
        return Err("The request may override its method, and servers would differ on how.");
    }
    Ok(methods.pop())
}

/// Whether a framework takes this header in place of the method.
fn replaces_the_method(header: &str) -> bool {
    METHOD_HEADERS.contains(&as_cgi_reads(header).as_str())
}

/// Whether a framework takes this header in place of the path.
pub fn replaces_the_path(header: &str) -> bool {
    PATH_HEADERS.contains(&as_cgi_reads(header).as_str())
}

/// To CGI, `_` and `-` in a header's name are the same.
pub fn as_cgi_reads(header: &str) -> String {
    header.to_lowercase().replace('_', "-")
}

/// Whether some server would find a parameter inside what is another's value here: after a `;`, or
/// after an `&` in a body that does not say what it is.
pub fn may_hide_a_parameter(request: &Request) -> bool {
    let has_pair_after = |separator: char, text: &str| {
        let text = text.replace("&amp;", "&");
        let mut names = text
            .split(separator)
            .skip(1)
            .filter_map(|it| it.split_once('='));
        names.any(|(name, _)| !name.is_empty() && !name.contains(['&', ' ', '"']))
    };
    let [query, body] = [&request.query, &request.body].map(|it| it.as_deref().unwrap_or_default());
    let mut types = request.header_values("content-type").peekable();
    let has_no_type = types.peek().is_none();
    let is_form = has_no_type || types.any(|it| it.to_lowercase().contains("urlencoded"));
    let is_document = body.trim_start().starts_with(['{', '[', '<']);
    has_pair_after(';', query)
        || (is_form && has_pair_after(';', body))
        || (has_no_type && is_document && has_pair_after('&', body))
}

/// Whether a mirror file could have this for a method.
pub fn is_method(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// How often the query and the body have the parameter's name, other than as the end of a longer
/// one such as `payment_method`. A server may find it where our own reading does not.
fn mentions_of_method_parameter(request: &Request) -> usize {
    let mut mentions = 0;
    for text in [&request.query, &request.body].into_iter().flatten() {
        let text = percent_decode_str(text).decode_utf8_lossy();
        for (start, _) in text.match_indices(METHOD_PARAMETER) {
            if !text[..start].ends_with(|before: char| before.is_ascii_alphanumeric()) {
                mentions += 1;
            }
        }
    }
    mentions
}

/// Whether a server might drop, resolve or split this segment of a path, and so reach another route.
pub fn may_leave_its_segment(segment: &str) -> bool {
    let segment = segment.to_lowercase().replace("%2e", ".");
    let is_resolved = matches!(segment.as_str(), "" | "." | "..");
    is_resolved
        || HIDDEN_SEPARATORS
            .iter()
            .any(|separator| segment.contains(separator))
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::Alert;
    use sentinelsandbox_model::inputs::Inputs;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_s_override_is_known_only_if_it_has_one_plain_reading() {
        let put = [["X-HTTP-Method-Override", "put"]];
        for (request, expected) in [
            (json!({"headers": [["X-Request-Id", "/admin"]]}), Ok(None)),
            (json!({"query": "method=PUT&payment_method=card"}), Ok(None)),
            (json!({"query": "%5Fmethod=PUT"}), Ok(Some("PUT"))),
            (json!({"body": "a=1&_method=PUT"}), Ok(Some("PUT"))),
            (
                json!({"headers": put, "query": "_method=PUT"}),
                Ok(Some("PUT")),
            ),
            (json!({"headers": put, "query": "_method=DELETE"}), Err(())),
            (json!({"query": "_method=PUT%00"}), Err(())),
            (json!({"query": "a=1;_method=PUT"}), Err(())),
            (json!({"query": "_method[]=PUT"}), Err(())),
            (json!({"headers": [["X-Original-URL", "/admin"]]}), Err(())),
        ] {
            let alert = Alert::from_json(json!({"id": "a", "request": request})).unwrap();
            let inputs = Inputs::of(&alert).candidates;
            let found = method_override(alert.request.as_ref().unwrap(), &inputs);
            let found = found.as_ref().map(Option::as_deref).map_err(drop);
            assert_eq!(found, expected, "{request}");
        }
    }

    #[test]
    fn every_rule_for_a_segment_fits_its_examples() {
        for (name, matches, misses) in [
            ("an empty segment", "", "7"),
            ("a dot segment", "%2E.", "..."),
            ("an encoded slash", "a%2Fb", "a%20b"),
            ("a backslash", "a\\b", "a-b"),
            ("a second encoding", "a%252fb", "a%24b"),
            ("a dot segment with a parameter", "..;a", "a;b"),
        ] {
            assert!(may_leave_its_segment(matches), "{name}");
            assert!(!may_leave_its_segment(misses), "{name}");
        }
    }
}
