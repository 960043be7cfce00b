//! Clear only what was seen: which parts of a request must be whole, and are not.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Alert, Fidelity, Part, Request};

const BODILESS_METHODS: [&str; 6] = ["GET", "HEAD", "OPTIONS", "DELETE", "TRACE", "CONNECT"];

/// What loggers put in place of text that they drop.
static MASK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(^|[=:"] ?|^\w+ )((\[|<|%5B|%3C)(redacted|filtered|masked)(\]|>|%5D|%3E)|(?-i:REDACTED)|\*{3,})($|[&;"])"#)
        .expect("a valid pattern")
});
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(\(\d+ characters omitted\)|[\[<(]truncated[\]>)])$").expect("a valid pattern")
});
/// Where a multipart or XML body names a character set of its own.
static INNER_CHARSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?im)^content-type:.*?charset(.*)|\A\W*<\?xml[^>]*encoding([^>]*)|name="?_charset_"?\s+(.*)"#)
        .expect("a valid pattern")
});
static QUOTED_PRINTABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^content-transfer-encoding:.*quoted-printable").expect("a valid pattern")
});

impl Alert {
    /// The parts that must be whole before this alert can be cleared, and are not.
    pub fn missing_parts(&self) -> Vec<Part> {
        let Some(request) = &self.request else {
            return Part::ALL.to_vec();
        };
        let named: Option<Vec<_>> = self
            .rule
            .matched
            .iter()
            .map(|name| parts_named(name, request))
            .collect();
        let mut needed: BTreeSet<Part> = match named {
            Some(parts) if !parts.is_empty() => parts.into_iter().flatten().collect(),
            _ => Part::ALL.into(),
        };
        if request.announces_body() {
            needed.insert(Part::Body);
        }
        let is_whole = |part| match request.fidelity_of(part) {
            Fidelity::Exact | Fidelity::Decoded => true,
            Fidelity::Partial => part == Part::Headers && self.matched_headers_are_logged(request),
            _ => false,
        };
        // A log that points at something it does not hold has lost it, whatever it says of itself.
        let lost: Vec<_> = self
            .rule
            .matched
            .iter()
            .filter_map(|name| request.part_without(name))
            .collect();
        needed
            .into_iter()
            .filter(|part| !is_whole(*part) || lost.contains(part))
            .collect()
    }

    /// Whether the log names this header as a part that matched.
    pub(crate) fn matched_header(&self, header: &str) -> bool {
        self.rule
            .matched
            .iter()
            .filter_map(|name| header_named(name))
            .any(|name| name.eq_ignore_ascii_case(header))
    }

    fn matched_headers_are_logged(&self, request: &Request) -> bool {
        let is_logged = |name: &String| match parts_named(name, request) {
            Some(parts) if !parts.contains(&Part::Headers) => true,
            _ => header_named(name)
                .is_some_and(|header| request.header_values(header).next().is_some()),
        };
        !self.rule.matched.is_empty() && self.rule.matched.iter().all(is_logged)
    }
}

impl Request {
    /// How faithfully a part was logged: what the log's reader said, or worse if the text shows it.
    pub fn fidelity_of(&self, part: Part) -> Fidelity {
        let texts: Option<Vec<&str>> = match part {
            Part::Path => self.path.as_deref().map(|path| vec![path]),
            Part::Query => self.query.as_deref().map(|query| vec![query]),
            Part::Headers => self
                .headers
                .as_ref()
                .map(|headers| headers.iter().map(|(_, value)| value.as_str()).collect()),
            Part::Body => self.body.as_deref().map(|body| vec![body]),
        };
        let shown = match texts {
            None => Fidelity::Absent,
            Some(texts) if texts.iter().any(|text| MASK.is_match(text)) => Fidelity::Redacted,
            Some(texts) if texts.iter().any(|text| CUT_MARK.is_match(text)) => Fidelity::Cut,
            Some(texts) if part == Part::Body => self.body_fidelity(texts[0]),
            Some(_) => Fidelity::Exact,
        };
        shown.max(self.fidelity.get(&part).copied().unwrap_or(Fidelity::Exact))
    }

    /// Whether the method or the headers say that a body was sent.
    pub fn announces_body(&self) -> bool {
        let mut lengths = self
            .header_values("content-length")
            .map(str::trim)
            .peekable();
        let by_length = if lengths.peek().is_some() {
            lengths.any(|length| length != "0")
        } else {
            self.method.as_ref().is_some_and(|method| {
                !BODILESS_METHODS.contains(&method.trim().to_uppercase().as_str())
            })
        };
        by_length || self.header_values("transfer-encoding").next().is_some()
    }

    /// The part that should hold what the WAF matched, if it plainly does not.
    fn part_without(&self, matched: &str) -> Option<Part> {
        let parts = parts_named(matched, self)?;
        let has_body = self.body.as_ref().is_some_and(|body| !body.is_empty());
        if let Some(header) = header_named(matched) {
            return self
                .header_values(header)
                .next()
                .is_none()
                .then_some(Part::Headers);
        }
        if parts == [Part::Body] {
            return (!has_body).then_some(Part::Body);
        }
        let name = matched.split_once(':')?.1.to_lowercase();
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let query = percent_encoding::percent_decode_str(self.query.as_deref()?)
            .decode_utf8_lossy()
            .to_lowercase();
        (parts[0] == Part::Query && is_plain && !has_body && !query.contains(&name))
            .then_some(Part::Query)
    }

    /// Whether a body with no stated length stops before its own format would.
    fn ends_early(&self, body: &str) -> bool {
        let claims = |kind| {
            self.header_values("content-type")
                .any(|claimed| claimed.to_lowercase().contains(kind))
        };
        let body = body.trim_end();
        let json_ends_early = || {
            serde_json::from_str::<serde::de::IgnoredAny>(body).is_err_and(|error| error.is_eof())
        };
        self.header_values("content-length").next().is_none()
            && !body.is_empty()
            && ((claims("json") && json_ends_early())
                || (claims("xml") && !body.ends_with('>'))
                || (claims("multipart") && !body.ends_with("--")))
    }

    fn body_fidelity(&self, body: &str) -> Fidelity {
        // A reader puts one U+FFFD, three bytes long, where there was as little as one byte.
        let logged = body.len() - 2 * body.matches('\u{fffd}').count();
        let is_short = self.header_values("content-length").any(|length| {
            !length
                .trim()
                .parse()
                .is_ok_and(|length: usize| length <= logged)
        });
        let is_packed = self
            .header_values("content-encoding")
            .any(|coding| !coding.trim().eq_ignore_ascii_case("identity"));
        let inner = INNER_CHARSET
            .captures_iter(body)
            .filter_map(|found| found.iter().flatten().nth(1));
        let is_transcoded = QUOTED_PRINTABLE.is_match(body)
            || inner
                .map(|charset| format!("charset{}", charset.as_str()))
                .any(|kind| names_odd_charset(&kind))
            || self.header_values("content-type").any(names_odd_charset);
        if is_short
            || self.ends_early(body)
            || (body.is_empty() && self.header_values("transfer-encoding").next().is_some())
        {
            Fidelity::Cut
        } else if !body.is_empty() && (is_packed || is_transcoded) {
            Fidelity::Altered
        } else {
            Fidelity::Exact
        }
    }
}

/// Whether a media type names a character set in which ASCII's bytes may be other characters.
fn names_odd_charset(kind: &str) -> bool {
    kind.to_lowercase().split("charset").skip(1).any(|charset| {
        let charset = charset.trim_start_matches([' ', '=', '"', '\'']);
        let plain = [
            "utf-8",
            "utf8",
            "us-ascii",
            "ascii",
            "iso-8859",
            "latin",
            "windows-125",
        ];
        !plain.iter().any(|plain| charset.starts_with(plain))
    })
}

/// The parts that a log's word for a place stands for. `None` if the word is unknown.
fn parts_named(name: &str, request: &Request) -> Option<Vec<Part>> {
    let place = name
        .split([':', '.'])
        .next()
        .unwrap_or(name)
        .trim()
        .to_lowercase();
    Some(
        match place
            .trim_start_matches("request_")
            .trim_end_matches("_names")
        {
            "path" | "filename" | "basename" => vec![Part::Path],
            "query" | "query_string" | "args_get" => vec![Part::Query],
            "url" | "uri" | "uri_raw" | "line" => vec![Part::Path, Part::Query],
            "header" | "headers" | "cookie" | "cookies" => vec![Part::Headers],
            "body" | "args_post" | "xml" | "json" | "files" => vec![Part::Body],
            // ARGS does not say query or body; only a method with no body settles it.
            "args" if request.method.is_some() && !request.announces_body() => vec![Part::Query],
            "args" => vec![Part::Query, Part::Body],
            _ => return None,
        },
    )
}

fn header_named(name: &str) -> Option<&str> {
    let (place, header) = name.split_once([':', '.']).unwrap_or((name, ""));
    match place.to_lowercase().trim_start_matches("request_") {
        "header" | "headers" if !header.is_empty() => Some(header.trim()),
        "cookie" | "cookies" | "cookies_names" => Some("cookie"),
        _ => None,
    }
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
