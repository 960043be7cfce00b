//! F5 ASM and F5 WAF for NGINX: key-value syslog, the Splunk profile, telemetry JSON and CEF.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::{Fidelity, Part, Request};

use super::entry::{Entry, Hit, is_blocking};
use super::{TextFormat, cef, pattern, wire};
use crate::fields::Fields;

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    is_line: false,
    read: read_line,
};

/// As published with doubled backslashes, as backslash text, and as themselves.
const LINE_ENDS: [&str; 4] = [r"\\r\\n", r"\r\n", "\r\n", "\n"];

static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"ASM: ?[a-z0-9_]+=|attack_type=""#));

pub fn read(record: Fields) -> Option<Entry> {
    let is_cef = record
        .text(cef::VENDOR)
        .is_some_and(|vendor| vendor == "F5");
    let is_telemetry = record.has("attack_type") && record.has("ip_client");
    if !(is_cef || is_telemetry || record.has("support_id")) {
        return None;
    }
    let field = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| record.first(&[name]).filter(|value| value != "N/A"))
    };
    let (raw, path): (&[&str], &[&str]) = match is_cef {
        true => (&["cs3", "DeviceCustomString3"], &["request", "RequestURL"]),
        false => (&["request", "req"], &["uri"]),
    };
    let raw = field(raw);
    let mut request = raw.as_deref().and_then(raw_request).or_else(|| {
        let mut request = wire::request_to(field(&["method", "requestMethod"]), &field(path)?);
        // F5 resolves dot segments and escapes in this field.
        request.mark(Part::Path, Fidelity::Altered);
        request.query = ["query_string", "query_str"]
            .iter()
            .find_map(|name| record.text(name));
        request.query = request
            .query
            .map(|query| if query == "N/A" { String::new() } else { query });
        if let Some(head) = raw.or_else(|| field(&["headers"])) {
            wire::set_headers_and_body(&mut request, &head, line_end(&head));
        }
        Some(request)
    });
    if let Some(request) = &mut request {
        if let Some(body) =
            field(&["request_body_base64"]).and_then(|body| wire::from_base64(&body))
        {
            request.body = Some(body);
        }
        let flag = field(&["is_truncated", "is_trunct"])
            .unwrap_or_default()
            .to_lowercase();
        if !["", "no", "false", "0"].contains(&flag.as_str()) {
            request.mark(Part::Body, Fidelity::Cut);
        }
    }

    let id = field(&["sig_ids", "DeviceEventClassID"]);
    let name = field(&["sig_names", "violations", "Activity"]);
    let kinds = field(&["attack_type", "cs4", "DeviceCustomString4"]).unwrap_or_default();
    let hit = |kind: &str| Hit::if_any(id.clone(), name.clone(), &[kind.to_owned()]);
    Some(Entry {
        id: field(&["support_id", "externalId"]),
        time: field(&["date_time", "rt", "TimeGenerated"]),
        source_ip: field(&["ip_client", "src", "SourceIP"]),
        blocked: is_blocking(field(&[
            "request_status",
            "req_status",
            "act",
            "DeviceAction",
        ])),
        status: field(&["response_code", "resp_code", "cn1", "DeviceCustomNumber1"]),
        request,
        hits: kinds.split(',').filter_map(hit).collect(),
        is_piece: false,
    })
}

/// The request in F5's copy of its text, which is often cut with no mark.
pub fn raw_request(text: &str) -> Option<Request> {
    let text = text.trim_end_matches("#015");
    wire::whole_request(text, line_end(text))
}

/// The line end that follows the request line, which a client cannot choose.
fn line_end(text: &str) -> &'static str {
    let head = &text[text.find(" HTTP/").unwrap_or(0)..];
    LINE_ENDS
        .into_iter()
        .min_by_key(|end| head.find(end).unwrap_or(usize::MAX))
        .unwrap_or("\n")
}

fn read_line(line: &str) -> Option<Entry> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[, ]*([a-z0-9_]+)="));
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:,[a-z0-9_]+=|$)"#));
    static UNDOUBLED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:[^"]|"")*"#));
    let mut rest = line[MARKER.find(line)?.start()..]
        .trim_start_matches("ASM:")
        .trim_end_matches("#015");
    let doubles_quotes = rest.starts_with("f5_asm=");
    let pairs = std::iter::from_fn(|| {
        let key = KEY.captures(rest)?;
        let after = &rest[key.get_match().end()..];
        let (text, end) = match after.strip_prefix('"') {
            Some(quoted) if doubles_quotes => {
                (quoted, UNDOUBLED.find(quoted).map(|value| value.end()))
            }
            Some(quoted) => (quoted, CLOSING.find(quoted).map(|closing| closing.start())),
            None => (after, after.find(',')),
        };
        let (value, following) = text.split_at(end.unwrap_or(text.len()));
        rest = following.trim_start_matches('"');
        Some((
            key.get(1)?.as_str(),
            if doubles_quotes {
                value.replace("\"\"", "\"")
            } else {
                value.to_owned()
            },
        ))
    });
    cef::read_pairs(pairs, read)
}
