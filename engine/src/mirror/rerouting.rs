//! The ways in which a request may take another route than its request line names.
//!
//! No mirror is applied to such a request, since the other route may use its inputs differently.

use percent_encoding::percent_decode_str;
use sentinelsandbox_model::Request;

/// Headers that frameworks take in place of the method or the path.
const REROUTING_HEADERS: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-original-uri",
];

/// What a server may take for the end of a segment: a slash or a backslash, encoded or not, a
/// second layer of encoding, and Tomcat's `..;`.
const HIDDEN_SEPARATORS: [&str; 5] = ["%2f", "%5c", "%25", "\\", "..;"];

/// Whether the request's headers or parameters may override its method or its path.
pub fn may_be_rerouted(request: &Request) -> bool {
    has_rerouting_header(request) || has_method_parameter(request)
}

fn has_rerouting_header(request: &Request) -> bool {
    REROUTING_HEADERS
        .iter()
        .any(|name| request.header_values(name).next().is_some())
}

/// Whether the query or the body mentions `_method`, which many frameworks take for the method.
fn has_method_parameter(request: &Request) -> bool {
    let mut texts = [&request.query, &request.body].into_iter().flatten();
    texts.any(|text| {
        percent_decode_str(text)
            .decode_utf8_lossy()
            .contains("_method")
    })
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
    use serde_json::json;

    use super::*;

    #[test]
    fn every_rule_for_a_request_fits_its_examples() {
        for (name, matches, misses) in [
            (
                "a rerouting header",
                json!({"headers": [["X-Original-URL", "/admin"]]}),
                json!({"headers": [["X-Request-Id", "/admin"]]}),
            ),
            (
                "a method in the query",
                json!({"query": "%5Fmethod=PUT"}),
                json!({"query": "method=PUT"}),
            ),
            (
                "a method in the body",
                json!({"body": "a=1&_method=PUT"}),
                json!({"body": "a=1"}),
            ),
        ] {
            let applies = |request| may_be_rerouted(&serde_json::from_value(request).unwrap());
            assert!(applies(matches), "{name}");
            assert!(!applies(misses), "{name}");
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
