//! What a part's own text shows about how faithfully it was logged.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::alert::{Fidelity, Part, Request};
use crate::pattern::{self, Pattern};

const BODILESS_METHODS: [&str; 6] = ["GET", "HEAD", "OPTIONS", "DELETE", "TRACE", "CONNECT"];

/// The starts of the names of character sets in which ASCII's bytes are always ASCII.
const PLAIN_CHARSETS: [&str; 7] = [
    "utf-8",
    "utf8",
    "us-ascii",
    "ascii",
    "iso-8859",
    "latin",
    "windows-125",
];

/// What loggers put in place of a value that they drop. It must stand for the whole value.
static LOGGER_MASK: LazyLock<Regex> = LazyLock::new(|| {
    let value_start = r#"(?i)(^|[=:"] ?|^\w+ )"#;
    let value_end = r#"($|[&;"])"#;
    let masks = [
        Pattern {
            name: "a word for masking in brackets",
            regex: r"(\[|<|%5B|%3C)(redacted|filtered|masked)(\]|>|%5D|%3E)",
            matches: "password=%5BFILTERED%5D&a=1",
            misses: "q=the [redacted] report",
        },
        Pattern {
            name: "REDACTED in capitals",
            regex: "(?-i:REDACTED)",
            matches: "Bearer REDACTED",
            misses: "q=redacted",
        },
        Pattern {
            name: "a row of asterisks",
            regex: r"\*{3,}",
            matches: r#"{"pin":"****"}"#,
            misses: "q=**",
        },
    ];
    pattern::any_between(value_start, &masks, value_end)
});

/// What loggers put at the end of text that they cut.
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let marks = [
        Pattern {
            name: "a count of omitted characters",
            regex: r"\(\d+ characters omitted\)",
            matches: "q=abc (120 characters omitted)",
            misses: "q=(120 characters omitted) abc",
        },
        Pattern {
            name: "the word truncated in brackets",
            regex: r"[\[<(]truncated[\]>)]",
            matches: "q=abc[TRUNCATED]",
            misses: "q=truncated",
        },
    ];
    pattern::any_between("(?i)", &marks, "$")
});

/// Where a body names a character set of its own. Each pattern captures the text that names it.
static INNER_CHARSET: LazyLock<Regex> = LazyLock::new(|| {
    let places = [
        Pattern {
            name: "a part's own Content-Type",
            regex: "^content-type:.*?charset(.*)",
            matches: "--x\nContent-Type: text/plain; charset=ibm037",
            misses: "--x\nContent-Type: text/plain",
        },
        Pattern {
            name: "an XML declaration",
            regex: r"\A\W*<\?xml[^>]*encoding([^>]*)",
            matches: "<?xml version='1.0' encoding='UTF-7'?>",
            misses: "<?xml version='1.0'?><encoding/>",
        },
        Pattern {
            name: "a form's _charset_ field",
            regex: r#"name="?_charset_"?\s+(.*)"#,
            matches: "name=\"_charset_\"\r\n\r\nutf-7",
            misses: "name=\"charset\"\r\n\r\nutf-7",
        },
    ];
    pattern::any_between("(?im)", &places, "")
});

/// A transfer encoding that a server may undo, and that no decoder here does.
static UNREAD_TRANSFER_ENCODING: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a quoted-printable part",
        regex: "(?im)^content-transfer-encoding:.*quoted-printable",
        matches: "--x\nContent-Transfer-Encoding: quoted-printable",
        misses: "--x\nContent-Transfer-Encoding: binary",
    }])
});

impl Request {
    /// How faithfully a part was logged: what the log's reader said, or worse if the part shows it.
    pub fn fidelity_of(&self, part: Part) -> Fidelity {
        let marked = self.fidelity.get(&part).copied().unwrap_or(Fidelity::Exact);
        let logged = shown_fidelity(self, part).max(marked);
        // The fixtures read text, and a byte that is not UTF-8 may be what makes an attack work.
        if self.was_binary(part) {
            logged.max(Fidelity::Altered)
        } else {
            logged
        }
    }

    /// The body's fidelity for a reader that takes its exact bytes, and so loses none of them.
    pub(crate) fn fidelity_of_body_bytes(&self) -> Fidelity {
        let marked = self.marks().get(&Part::Body).copied();
        let marked = self.body_bytes_mark().or(marked).unwrap_or(Fidelity::Exact);
        shown_fidelity(self, Part::Body).max(marked)
    }

    /// Whether the method or the headers say that a body was sent.
    pub fn announces_body(&self) -> bool {
        if self.has_header("transfer-encoding") {
            return true;
        }
        if self.has_header("content-length") {
            let mut lengths = self.header_values("content-length");
            return lengths.any(|length| length.trim() != "0");
        }
        match &self.method {
            Some(method) => !BODILESS_METHODS.contains(&method.trim().to_uppercase().as_str()),
            None => false,
        }
    }

    /// Whether a body was announced or logged, or the log has too little to show that none was.
    pub(crate) fn may_have_had_body(&self) -> bool {
        if self.announces_body() || self.body.as_ref().is_some_and(|body| !body.is_empty()) {
            return true;
        }
        if self.has_header("content-length") {
            return false;
        }
        match &self.method {
            // Frameworks read a body under this method, so only the headers can rule one out.
            Some(method) if method.trim().eq_ignore_ascii_case("DELETE") => {
                self.headers.is_none() || self.fidelity.contains_key(&Part::Headers)
            }
            Some(_) => false,
            None => true,
        }
    }
}

/// The fidelity that a part's text shows, whatever the log's reader said.
fn shown_fidelity(request: &Request, part: Part) -> Fidelity {
    let texts: Vec<&str> = match (part, &request.headers, request.text_of(part)) {
        (Part::Headers, Some(headers), _) => {
            headers.iter().map(|(_, value)| value.as_str()).collect()
        }
        (_, _, Some(text)) => vec![text],
        _ => return Fidelity::Absent,
    };
    if texts.iter().any(|text| LOGGER_MASK.is_match(text)) {
        return Fidelity::Redacted;
    }
    if texts.iter().any(|text| CUT_MARK.is_match(text)) {
        return Fidelity::Cut;
    }
    match (part, &request.body) {
        (Part::Body, Some(body)) => body_fidelity(request, body),
        _ => Fidelity::Exact,
    }
}

fn body_fidelity(request: &Request, body: &str) -> Fidelity {
    if is_shorter_than_stated(request, body)
        || ends_before_its_format(request, body)
        || is_chunked_but_empty(request, body)
    {
        return Fidelity::Cut;
    }
    if !body.is_empty() && (is_compressed(request) || is_in_another_encoding(request, body)) {
        return Fidelity::Altered;
    }
    Fidelity::Exact
}

/// Whether a `Content-Length` is more than was logged, or is no number.
fn is_shorter_than_stated(request: &Request, body: &str) -> bool {
    // A reader puts one U+FFFD, three bytes long, where there was as little as one byte.
    let logged = body.len() - 2 * body.matches(char::REPLACEMENT_CHARACTER).count();
    let mut lengths = request.header_values("content-length");
    lengths.any(|length| match length.trim().parse::<usize>() {
        Ok(stated) => stated > logged,
        Err(_) => true,
    })
}

/// Whether a body with no stated length stops before its own format would.
fn ends_before_its_format(request: &Request, body: &str) -> bool {
    let body = body.trim_end();
    if request.has_header("content-length") || body.is_empty() {
        return false;
    }
    if request.claims_type("json")
        && serde_json::from_str::<IgnoredAny>(body).is_err_and(|error| error.is_eof())
    {
        return true;
    }
    if request.claims_type("xml") && !body.ends_with('>') {
        return true;
    }
    request.claims_type("multipart") && !body.ends_with("--")
}

/// Whether the headers announce a body in chunks, and none was logged.
fn is_chunked_but_empty(request: &Request, body: &str) -> bool {
    body.is_empty() && request.has_header("transfer-encoding")
}

fn is_compressed(request: &Request) -> bool {
    let mut codings = request.header_values("content-encoding");
    codings.any(|coding| !coding.trim().eq_ignore_ascii_case("identity"))
}

/// Whether the application may read other characters in the body than the log shows.
fn is_in_another_encoding(request: &Request, body: &str) -> bool {
    if UNREAD_TRANSFER_ENCODING.is_match(body) {
        return true;
    }
    for found in INNER_CHARSET.captures_iter(body) {
        if let Some(charset) = found.iter().flatten().nth(1)
            && names_odd_charset(&format!("charset{}", charset.as_str()))
        {
            return true;
        }
    }
    request.header_values("content-type").any(names_odd_charset)
}

/// Whether a media type names a character set in which ASCII's bytes may be other characters.
fn names_odd_charset(media_type: &str) -> bool {
    let media_type = media_type.to_lowercase();
    media_type.split("charset").skip(1).any(|charset| {
        let charset = charset.trim_start_matches([' ', '=', '"', '\'']);
        !PLAIN_CHARSETS
            .iter()
            .any(|plain| charset.starts_with(plain))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_fits_its_examples() {
        for patterns in [
            &LOGGER_MASK,
            &CUT_MARK,
            &INNER_CHARSET,
            &UNREAD_TRANSFER_ENCODING,
        ] {
            LazyLock::force(patterns);
        }
    }

    /// A request from one header, a blank line and a body.
    fn request(text: &str) -> Request {
        let (header, body) = text.split_once("\n\n").unwrap();
        let mut request = Request::default();
        request.set_header_bytes(header.split_once(": "));
        request.set_body_bytes(body);
        request
    }

    #[test]
    fn every_rule_for_a_body_fits_its_examples() {
        for (name, fidelity, matches, misses) in [
            (
                "shorter than stated",
                Fidelity::Cut,
                "Content-Length: 4\n\na=1",
                "Content-Length: 3\n\na=1",
            ),
            (
                "JSON that ends early",
                Fidelity::Cut,
                "Content-Type: application/json\n\n{\"a\":",
                "Content-Type: application/json\n\n{\"a\":1}",
            ),
            (
                "XML that ends early",
                Fidelity::Cut,
                "Content-Type: text/xml\n\n<a>b",
                "Content-Type: text/xml\n\n<a>b</a>",
            ),
            (
                "a multipart body that ends early",
                Fidelity::Cut,
                "Content-Type: multipart/form-data\n\n--x\na",
                "Content-Type: multipart/form-data\n\n--x\na\n--x--",
            ),
            (
                "chunked but empty",
                Fidelity::Cut,
                "Transfer-Encoding: chunked\n\n",
                "Transfer-Encoding: chunked\n\na=1",
            ),
            (
                "compressed",
                Fidelity::Altered,
                "Content-Encoding: gzip\n\na=1",
                "Content-Encoding: identity\n\na=1",
            ),
            (
                "in another encoding",
                Fidelity::Altered,
                "Content-Type: text/plain; charset=ibm037\n\na=1",
                "Content-Type: text/plain; charset=ISO-8859-1\n\na=1",
            ),
        ] {
            let fidelity_of = |text| request(text).fidelity_of(Part::Body);
            assert_eq!(fidelity_of(matches), fidelity, "{name}");
            assert_eq!(fidelity_of(misses), Fidelity::Exact, "{name}");
        }
    }
}
