//! The parts of a request that must be whole before its alert can be cleared, and are not.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use crate::alert::{Alert, Fidelity, Part, Request};
use crate::location::{Area, Location};

impl Alert {
    /// The parts that must be whole before this alert can be cleared, and are not.
    pub fn missing_parts(&self) -> Vec<Part> {
        let Some(request) = &self.request else {
            return Part::ALL.to_vec();
        };
        let matched: Vec<Location> = self.rule.locations().collect();
        // A log that points at something it does not hold has lost it, whatever it says of itself.
        let lost: BTreeSet<Part> = matched
            .iter()
            .filter_map(|location| part_that_lacks(location, request))
            .collect();

        let mut missing = Vec::new();
        for part in needed_parts(&matched, request) {
            if lost.contains(&part) || !is_whole(part, &matched, request) {
                missing.push(part);
            }
        }
        missing
    }
}

/// The parts that the WAF matched, and any body that was announced. If the log does not name every
/// place that matched, it is all the parts.
fn needed_parts(matched: &[Location], request: &Request) -> BTreeSet<Part> {
    if matched.is_empty() {
        return Part::ALL.into();
    }
    let mut needed = BTreeSet::new();
    for location in matched {
        match parts_at(location, request) {
            Some(parts) => needed.extend(parts),
            None => return Part::ALL.into(),
        }
    }
    if request.announces_body() {
        needed.insert(Part::Body);
    }
    needed
}

/// The parts that a location may lie in. `None` if it names nothing that is known.
fn parts_at(location: &Location, request: &Request) -> Option<&'static [Part]> {
    Some(match location.area()? {
        Area::Path => &[Part::Path],
        Area::Query => &[Part::Query],
        Area::Url => &[Part::Path, Part::Query],
        Area::Headers => &[Part::Headers],
        Area::Body => &[Part::Body],
        // Only a method with no body shows that an argument came in the query.
        Area::Arguments if request.method.is_some() && !request.announces_body() => &[Part::Query],
        Area::Arguments => &[Part::Query, Part::Body],
    })
}

fn is_whole(part: Part, matched: &[Location], request: &Request) -> bool {
    match request.fidelity_of(part) {
        Fidelity::Exact | Fidelity::Decoded => true,
        Fidelity::Partial => part == Part::Headers && matched_headers_are_logged(matched, request),
        Fidelity::Cut | Fidelity::Redacted | Fidelity::Altered | Fidelity::Absent => false,
    }
}

/// Whether a log that keeps only some headers has kept every one that the WAF may have matched.
fn matched_headers_are_logged(matched: &[Location], request: &Request) -> bool {
    let is_logged_or_elsewhere = |location: &Location| match location.area() {
        Some(Area::Headers) | None => location
            .holding_header()
            .is_some_and(|header| request.has_header(header)),
        Some(_) => true,
    };
    !matched.is_empty() && matched.iter().all(is_logged_or_elsewhere)
}

/// The part that should hold what the WAF matched, if it plainly does not.
fn part_that_lacks(location: &Location, request: &Request) -> Option<Part> {
    let parts = parts_at(location, request)?;
    if let Some(header) = location.holding_header() {
        if request.has_header(header) {
            return None;
        }
        return Some(Part::Headers);
    }
    // A body could hold any argument, under a name that the WAF made up.
    if request.body.as_ref().is_some_and(|body| !body.is_empty()) {
        return None;
    }
    match parts {
        [Part::Body] => Some(Part::Body),
        [Part::Query, ..] if query_lacks(location, request) => Some(Part::Query),
        _ => None,
    }
}

/// Whether the location has a plain name that is nowhere in the logged query. Any other name may
/// have been respelled by the WAF.
fn query_lacks(location: &Location, request: &Request) -> bool {
    let (Some(name), Some(query)) = (location.variable_name(), &request.query) else {
        return false;
    };
    let name = name.to_lowercase();
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let query = percent_decode_str(query).decode_utf8_lossy();
    is_plain && !query.to_lowercase().contains(&name)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn missing(matched: Value, request: Value) -> Vec<Part> {
        Alert::from_json(json!({"id": "a", "rule": {"matched": matched}, "request": request}))
            .unwrap()
            .missing_parts()
    }

    #[test]
    fn with_no_part_named_all_must_be_whole() {
        let url_only = json!({"method": "GET", "path": "/", "query": "a=1"});
        assert_eq!(
            missing(Value::Null, url_only.clone()),
            [Part::Headers, Part::Body]
        );
        assert_eq!(
            missing(json!("somewhere"), url_only.clone()),
            [Part::Headers, Part::Body]
        );
        assert_eq!(missing(json!("ARGS:a"), url_only), []);
    }

    #[test]
    fn an_announced_body_must_be_whole_whatever_matched() {
        assert_eq!(
            missing(json!("query"), json!({"method": "POST", "query": "decoy"})),
            [Part::Body]
        );
        assert_eq!(
            missing(
                json!("query"),
                json!({"method": "PROPFIND", "query": "decoy"})
            ),
            [Part::Body]
        );
        for header in [
            ["Content-Length", "9"],
            ["Content-Encoding", "gzip"],
            ["Content-Type", "text/xml; charset=ibm037"],
        ] {
            let request =
                json!({"method": "PUT", "query": "decoy", "headers": [header], "body": "a=1"});
            assert_eq!(missing(json!("query"), request), [Part::Body]);
        }
        assert_eq!(
            missing(
                json!("query"),
                json!({"method": "POST", "query": "", "headers": [["Content-Length", "0"]]})
            ),
            []
        );
    }

    #[test]
    fn a_part_that_lacks_what_matched_or_stops_halfway_is_missing() {
        let whole =
            json!({"method": "GET", "path": "/", "query": "q=1", "headers": [], "body": ""});
        for (matched, part) in [
            ("ARGS:other", Part::Query),
            ("header:referer", Part::Headers),
            ("FILES:up", Part::Body),
        ] {
            assert_eq!(missing(json!(matched), whole.clone()), [part]);
        }
        let cut =
            json!({"headers": [["Content-Type", "application/json"]], "body": "{\"a\": \"wor"});
        assert_eq!(missing(json!("body"), cut), [Part::Body]);
    }

    #[test]
    fn a_masked_or_unlogged_part_is_missing() {
        assert_eq!(
            missing(json!("query"), json!({"query": "a=REDACTED&b=2"})),
            [Part::Query]
        );
        let some_headers =
            json!({"headers": [["User-Agent", "x"]], "fidelity": {"headers": "partial"}});
        assert_eq!(
            missing(json!("header:user-agent"), some_headers.clone()),
            []
        );
        assert_eq!(
            missing(json!("REQUEST_COOKIES:id"), some_headers),
            [Part::Headers]
        );
    }

    #[test]
    fn a_body_that_names_an_odd_encoding_inside_itself_is_not_whole() {
        let part =
            |rest: &str| format!("--x\r\nContent-Disposition: form-data; name={rest}\r\n--x--");
        for (body, is_whole) in [
            (
                part("a\r\nContent-Type: text/plain; charset=UTF-8\r\n\r\nb"),
                true,
            ),
            (
                part("a\r\nContent-Type: text/plain; charset=ibm037\r\n\r\nb"),
                false,
            ),
            (
                part("a\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n=27"),
                false,
            ),
            (part("\"_charset_\"\r\n\r\nutf-7"), false),
            (
                "<?xml version='1.0' encoding='utf-8'?><a/>".to_owned(),
                true,
            ),
            (
                "<?xml version='1.0' encoding='UTF-7'?>+ADw-a/>".to_owned(),
                false,
            ),
        ] {
            assert_eq!(
                missing(json!("body"), json!({"body": body})).is_empty(),
                is_whole,
                "{body}"
            );
        }
    }
}
