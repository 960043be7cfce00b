//! The parts of a request that must be whole before its alert can be cleared, and are not.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::names::LoggedNames;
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
        let names = LazyCell::new(|| LoggedNames::of(self));
        let has_name = |part, name: &str| names.has(part, name);
        let lost: BTreeSet<Part> = matched
            .iter()
            .filter_map(|location| part_that_lacks(location, request, has_name))
            .collect();

        let mut missing = Vec::new();
        let needed = needed_parts(&matched, request);
        for part in Part::ALL {
            if lost.contains(&part) || needed.contains(&part) && !is_whole(part, &matched, request)
            {
                missing.push(part);
            }
        }
        missing
    }
}

/// Whether the log names every place that the WAF matched, and has the whole of each one's part.
pub fn is_flagged_part_whole(alert: &Alert) -> bool {
    let Some(request) = &alert.request else {
        return false;
    };
    let missing = alert.missing_parts();
    let are_whole = |parts: &[Part]| !parts.iter().any(|part| missing.contains(part));
    let mut matched = alert.rule.locations();
    !alert.rule.matched.is_empty()
        && matched.all(|location| parts_at(&location, request).is_some_and(are_whole))
}

/// The parts that the WAF matched, and any body that may have been sent. If the log does not name
/// every place that matched, it is all the parts.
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
    if request.may_have_had_body() {
        needed.insert(Part::Body);
    }
    // A sender can pad its URL until the log cuts it, and trip a rule elsewhere.
    let is_cut = |part: &Part| request.fidelity_of(*part) == Fidelity::Cut;
    needed.extend([Part::Path, Part::Query].into_iter().filter(is_cut));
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
        Area::Arguments if !request.may_have_had_body() => &[Part::Query],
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
fn part_that_lacks(
    location: &Location,
    request: &Request,
    has_name: impl Fn(Part, &str) -> bool,
) -> Option<Part> {
    let has_body = request.body.as_ref().is_some_and(|body| !body.is_empty());
    let holders: &[Part] = match location.area()? {
        Area::Path | Area::Url => return None,
        Area::Headers if !request.has_header(location.holding_header()?) => {
            return Some(Part::Headers);
        }
        Area::Headers => &[Part::Headers],
        Area::Body if !has_body => return Some(Part::Body),
        Area::Body => &[Part::Body],
        Area::Arguments if has_body => &[Part::Body, Part::Query],
        Area::Arguments | Area::Query => &[Part::Query],
    };
    let name = location.field_name()?;
    if holders.iter().any(|part| has_name(*part, name)) {
        return None;
    }
    holders.first().copied()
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
    fn a_body_is_missing_unless_the_log_shows_that_there_was_none() {
        for (mut request, expected) in [
            (json!({}), &[Part::Body][..]),
            (json!({"headers": [["Host", "a"]]}), &[Part::Body]),
            (json!({"method": "DELETE"}), &[Part::Body]),
            (json!({"method": "DELETE", "headers": []}), &[]),
            (json!({"method": "GET"}), &[]),
            (json!({"headers": [["Content-Length", "0"]]}), &[]),
            (json!({"body": ""}), &[]),
        ] {
            request["query"] = json!("q=1");
            let found = missing(json!("query"), request.clone());
            assert_eq!(found, expected, "{request}");
        }
    }

    #[test]
    fn a_matched_name_must_be_in_the_request_in_some_spelling() {
        let (form, json) = ("user%5Bid%5D=1&text=id", r#"{"items":[{"unit_id":null}]}"#);
        for (matched, body, expected) in [
            ("ARGS:user[id]", form, &[][..]),
            ("ARGS:Width", form, &[]),
            ("ARGS:id", form, &[Part::Body]),
            ("ARGS_POST:width", form, &[Part::Body]),
            ("ARGS_GET:text", form, &[Part::Query]),
            ("ARGS:id", "", &[Part::Query]),
            ("query.a[0]", "", &[Part::Query]),
            ("ARGS:json.items.array_0.unit_id", json, &[]),
            ("ARGS:items.items.unit_id", json, &[]),
            ("ARGS:json.items.0.price", json, &[Part::Body]),
            ("XML:/*", "<a>b</a>", &[]),
            ("REQUEST_COOKIES:theme", "", &[]),
            ("REQUEST_COOKIES:dark", "", &[Part::Headers]),
        ] {
            let headers = [
                ["Cookie", "theme=dark"],
                ["Content-Type", "application/x-www-form-urlencoded"],
            ];
            let request =
                json!({"method": "POST", "query": "width=1", "headers": headers, "body": body});
            assert_eq!(missing(json!(matched), request), expected, "{matched}");
        }
    }

    #[test]
    fn a_masked_or_unlogged_part_is_missing() {
        assert_eq!(
            missing(
                json!("query"),
                json!({"method": "GET", "query": "a=REDACTED&b=2"})
            ),
            [Part::Query]
        );
        let some_headers = json!({"method": "GET", "headers": [["User-Agent", "x"]], "fidelity": {"headers": "partial"}});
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
