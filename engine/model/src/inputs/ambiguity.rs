//! Requests that two servers may read differently. The inputs that are found here are then only one
//! reading, so that they do nothing proves nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::multipart::{self, Multipart};
use super::text::Source;
use crate::alert::Request;

/// A header's parameter, with its key captured.
const PARAMETER: &str = r#";\s*([[:alnum:]_*-]+)=(?:"(?:\\"|[^"])*"|[^";]*)\s*"#;

/// Whether servers may disagree on the request's host, on where it ends, or on its body's fields.
pub fn is_ambiguous(request: &Request) -> bool {
    let body = request.body.as_deref().unwrap_or_default();
    has_ambiguous_headers(request)
        || runs_past_its_length(request, body)
        || is_still_in_chunks(request, body)
        || is_lax_json(request, body)
        || has_ambiguous_parts(request, body)
}

fn has_ambiguous_headers(request: &Request) -> bool {
    let values = |name: &str| -> Vec<String> {
        let headers = request.headers.iter().flatten();
        let named = headers.filter(|(other, _)| other.trim().eq_ignore_ascii_case(name));
        named
            .map(|(_, value)| value.trim().to_lowercase())
            .collect()
    };
    let disagree = |values: &[String]| values.windows(2).any(|pair| pair[0] != pair[1]);
    let (lengths, encodings) = (values("content-length"), values("transfer-encoding"));
    let is_plainly_chunked = encodings == ["chunked"] && lengths.is_empty();
    disagree(&lengths)
        || disagree(&values("host"))
        || disagree(&values("content-type"))
        || !(encodings.is_empty() || is_plainly_chunked)
}

/// The rest would be another request. A log may have widened characters, and added line ends.
fn runs_past_its_length(request: &Request, body: &str) -> bool {
    let fewest_bytes = body.trim_end().chars().filter(|it| *it != '\r').count();
    let mut lengths = request.header_values("content-length");
    lengths.any(|length| {
        length
            .trim()
            .parse()
            .is_ok_and(|stated: usize| stated < fewest_bytes)
    })
}

/// Chunks can cut every value into single bytes.
fn is_still_in_chunks(request: &Request, body: &str) -> bool {
    let size = body
        .split_once('\n')
        .and_then(|(line, _)| line.split(';').next());
    request.has_header("transfer-encoding")
        && size.is_some_and(|size| u64::from_str_radix(size.trim(), 16).is_ok())
}

/// Lenient parsers take comments, single quotes and bare keys, and each in a way of its own.
fn is_lax_json(request: &Request, body: &str) -> bool {
    let body = sentinelsandbox_encoding::text::without_mark(body);
    let mut documents = serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>();
    request.claims_type("json") && body.contains(['{', '[']) && documents.any(|it| it.is_err())
}

fn has_ambiguous_parts(request: &Request, body: &str) -> bool {
    if !request.claims_type("multipart") {
        return false;
    }
    if request
        .header_values("content-type")
        .any(has_ambiguous_boundary)
    {
        return true;
    }
    let Some(parts) = Multipart::of(body, &Source::new(body, None), request) else {
        return false;
    };
    let mut heads = parts.sections().filter_map(multipart::head_and_content);
    heads.any(|(head, _)| is_ambiguous_head(head))
}

/// PHP takes the first word `boundary` wherever it stands, and other servers the first or the last
/// parameter of that name.
fn has_ambiguous_boundary(content_type: &str) -> bool {
    let content_type = content_type.to_lowercase();
    let Some((before, after)) = content_type.split_once("boundary") else {
        return false;
    };
    let later = after.split_once([';', ',']).map_or("", |(_, rest)| rest);
    !before.trim_end().ends_with(';') || !after.starts_with('=') || later.contains("boundary")
}

/// Whether a part's headers are anything but whole lines, with one plain `Content-Disposition`.
fn is_ambiguous_head(head: &str) -> bool {
    let mut dispositions = 0;
    for line in head.lines().map(str::trim_end).filter(|it| !it.is_empty()) {
        let Some((name, value)) = line.split_once(':') else {
            return true;
        };
        if name.contains(char::is_whitespace) {
            return true;
        }
        if name.eq_ignore_ascii_case("content-disposition") {
            dispositions += 1;
            if dispositions > 1 || !is_plain_disposition(value) {
                return true;
            }
        }
    }
    false
}

/// Whether it gives each name once and whole, and in no encoding that only some servers undo.
fn is_plain_disposition(value: &str) -> bool {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"^\s*[[:alpha:]-]+\s*(?:{PARAMETER})*;?$")).expect("a valid pattern")
    });
    static ONE: LazyLock<Regex> = LazyLock::new(|| Regex::new(PARAMETER).expect("a valid pattern"));
    let mut seen = HashSet::new();
    let mut keys = ONE
        .captures_iter(value)
        .map(|found| found[1].to_lowercase());
    let is_plain =
        |key: &str| !key.contains("name") || ["name", "filename", "filename*"].contains(&key);
    WHOLE.is_match(value)
        && !value.contains("=?")
        && keys.all(|key| is_plain(&key) && seen.insert(key))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_so(header: [&str; 2], body: &str) -> bool {
        let request = json!({"headers": [header], "body": body});
        is_ambiguous(&serde_json::from_value(request).unwrap())
    }

    #[test]
    fn what_clients_send_is_not_ambiguous() {
        for (content_type, head) in [
            (
                "boundary=b",
                r#"form-data; name="f"; filename="a \"b\"; name=c.txt""#,
            ),
            (
                "charset=utf-8; boundary=\"b\"",
                "form-data; name=f; filename=a; filename*=utf-8''a",
            ),
            (
                "boundary=b; charset=UTF-8",
                "form-data; name=\"f\"\r\nContent-Type: text/plain",
            ),
        ] {
            let content_type = format!("multipart/form-data; {content_type}");
            let body = format!("--b\r\nContent-Disposition: {head}\r\n\r\nx\r\n--b--\r\n");
            assert!(!is_so(["Content-Type", &content_type], &body), "{head}");
        }
        assert!(!has_ambiguous_boundary(
            "multipart/form-data; boundary=----WebKitFormBoundaryx"
        ));
        assert!(!is_so(
            ["Content-Type", "application/x-ndjson"],
            "{\"a\":1}\n{\"a\":2}\n"
        ));
        assert!(!is_so(["Content-Length", "4"], "é\r\nab\r\n"));
        assert!(!is_so(["Transfer-Encoding", "chunked"], "a=1"));
    }

    #[test]
    fn a_second_boundary_name_or_request_is() {
        for parameters in [
            "x-boundary=b; boundary=z",
            "boundary=b; boundary=z",
            "boundary*0=b",
        ] {
            assert!(has_ambiguous_boundary(&format!(
                "multipart/form-data; {parameters}"
            )));
        }
        for rest in [
            "; name=b",
            "; x-name=b",
            "; filename*0=a",
            "\r\n ; name=b",
            "; filename=\"a",
        ] {
            let head = format!("\r\nContent-Disposition: form-data; name=a{rest}");
            assert!(is_ambiguous_head(&head), "{rest}");
        }
        assert!(is_so(["Content-Length", "0"], "GET / HTTP/1.1"));
        assert!(is_so(
            ["Transfer-Encoding", "chunked"],
            "1\r\na\r\n0\r\n\r\n"
        ));
        assert!(is_so(["Content-Type", "application/json"], "{id:'1'}"));
    }
}
