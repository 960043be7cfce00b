//! A rule's message in the error log of Apache, nginx, Caddy or Envoy.
//!
//! Each rule writes a line of its own: the server's prefix, the message, and in nginx a trailer.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Fidelity, Part, Request};

use super::message::RuleMessage;
use crate::logs::entry::LogEntry;
use crate::logs::formats::text_format::TextFormat;
use crate::logs::hit::RuleHit;
use crate::record::{Decoder, escapes, pattern, target, wire};

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    has_record_per_line: true,
    read,
};

/// The length at which version 3 cuts its `uri` tag.
const VERSION_3_URI_LIMIT: usize = 200;
/// The length at which Coraza cuts any tag.
const CORAZA_TAG_LIMIT: usize = 280;
/// The length at which nginx cuts a line, less its line end.
const NGINX_LINE_LIMIT: usize = 2046;

static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern("(ModSecurity|Coraza): "));
/// The time at the start of nginx's and Apache's lines.
static SERVER_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<nginx>[0-9]{4}/[0-9/]{5} [0-9:]{8}) \[[a-z]+\] ",
        r"|\[(?<apache>[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9:.]+)\] \[",
    ))
});
/// The last client's address in a prefix.
static PREFIX_CLIENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#".*\[client "?(?<client>[^\]"]+)"?\]"#));
/// The start of nginx's trailer, which quotes the request with no escapes.
static TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r", client: (?<client>[0-9A-Za-z.:]+), server: "));

/// The WAF that wrote a line.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Version2,
    Version3,
    Coraza,
}

/// A line, in its three parts.
struct ErrorLine<'a> {
    writer: Writer,
    prefix: &'a str,
    message: String,
    /// It is empty unless nginx wrote the line.
    trailer: &'a str,
}

impl<'a> ErrorLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let marker = MARKER.find(line)?;
        let rest = &line[marker.end()..];
        let writer = if marker.as_str().starts_with("Coraza") {
            Writer::Coraza
        } else if rest.contains("[ref \"") || rest.contains("Matched \"Operator") {
            Writer::Version3
        } else {
            Writer::Version2
        };
        let message_end = match TRAILER.find(rest) {
            Some(trailer) if writer == Writer::Version3 => trailer.start(),
            _ => rest.len(),
        };
        let (message, trailer) = rest.split_at(message_end);
        let message = match writer {
            // Apache doubles each backslash.
            Writer::Version2 => message.replace(r"\\", r"\"),
            Writer::Version3 | Writer::Coraza => message.to_owned(),
        };
        Some(Self {
            writer,
            prefix: &line[..marker.start()],
            message,
            trailer,
        })
    }

    fn time(&self) -> Option<String> {
        let found = SERVER_TIME.captures(self.prefix)?;
        let time = found.name("nginx").or(found.name("apache"))?;
        Some(time.as_str().to_owned())
    }

    fn client(&self) -> Option<String> {
        let found = PREFIX_CLIENT
            .captures(self.prefix)
            .or_else(|| TRAILER.captures(self.trailer))?;
        Some(found["client"].to_owned())
    }

    fn denial_status(&self) -> Option<String> {
        static DENIAL: LazyLock<Regex> =
            LazyLock::new(|| pattern("^Access denied with code (?<status>[0-9]{3})"));
        Some(DENIAL.captures(&self.message)?["status"].to_owned())
    }

    /// Whether a client wrote a trailer's opening, so that the true one cannot be told from it.
    fn has_imitated_trailer(&self) -> bool {
        TRAILER.find_iter(self.trailer).count() > 1 || self.trailer.contains("[unique_id \"")
    }
}

fn read(text: &str, decoder: Decoder) -> Option<LogEntry> {
    let line = ErrorLine::parse(text)?;
    let message = RuleMessage::parse(&line.message);
    let id = message.tag("unique_id").map(str::to_owned);
    // The WAF also logs notes about itself, as when it starts.
    let is_about_request =
        message.is_denial() || line.message.starts_with("Warning") || id.is_some();
    if !is_about_request {
        return None;
    }

    let hit = message.hit(decoder);
    let mut request = request_in_trailer(line.trailer, text.len() >= NGINX_LINE_LIMIT);
    if request.is_none()
        && let Some(uri) = message.tag("uri")
    {
        request = Some(request_in_message(uri, &hit, line.writer, decoder));
    }
    if let Some(request) = &mut request
        && (message.has_imitated_tag() || line.has_imitated_trailer())
    {
        target::mark_all(request, Fidelity::Altered);
    }
    Some(LogEntry {
        is_piece: id.is_some(),
        is_outcome_doubtful: false,
        id,
        time: line.time(),
        source_ip: line.client(),
        // A warning does not say what a later rule did.
        blocked: message.is_denial().then_some(true),
        status: line.denial_status(),
        request,
        hits: vec![hit],
    })
}

/// The request line and the two headers that nginx quotes.
fn request_in_trailer(trailer: &str, is_cut: bool) -> Option<Request> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#", request: "(?:(?<whole_line>.*? HTTP/[0-9.]+)"|(?<cut_line>.*))"#,
            r#"(?:.*?, host: "(?<host>[^"]*)")?"#,
            r#"(?:, referrer: "(?<referer>.*?)"?$)?"#,
        ))
    });
    let parts = PARTS.captures(trailer)?;
    let part = |name| Some(parts.name(name)?.as_str().to_owned());
    let line = part("whole_line").or_else(|| part("cut_line"))?;
    let mut request = wire::request_line(&line)?;
    target::add_header(&mut request, "Host", part("host"));
    target::add_header(&mut request, "Referer", part("referer"));
    if is_cut {
        request.mark(Part::Headers, Fidelity::Cut);
    }
    Some(request)
}

/// What a message shows of its request. Only Coraza's `uri` tag holds the whole target.
fn request_in_message(uri: &str, hit: &RuleHit, writer: Writer, decoder: Decoder) -> Request {
    let unescaped_uri = escapes::unescaped(uri, decoder);
    if writer == Writer::Coraza {
        let mut request = target::request_for(&unescaped_uri);
        if unescaped_uri.len() >= CORAZA_TAG_LIMIT {
            target::mark_target(&mut request, Fidelity::Cut);
        }
        return request;
    }
    if let Some(request) = quoted_request(hit) {
        return request;
    }
    let mut request = Request::default();
    request.path = Some(unescaped_uri);
    if writer == Writer::Version3 && uri.len() >= VERSION_3_URI_LIMIT {
        request.mark(Part::Path, Fidelity::Cut);
    } else {
        request.mark(Part::Path, Fidelity::Decoded);
    }
    request
}

/// The target that a rule quoted, after its transformations and perhaps cut.
fn quoted_request(hit: &RuleHit) -> Option<Request> {
    let (_, uri) = hit
        .quotes
        .iter()
        .find(|(variable, _)| variable == "REQUEST_URI" || variable == "REQUEST_URI_RAW")?;
    let mut request = target::request_for(uri);
    target::mark_target(&mut request, Fidelity::Altered);
    Some(request)
}
