//! A rule's message in the error log of Apache, nginx, Caddy or Envoy. Each rule writes a line of its own.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_engine::{Fidelity, Part, Request};

use super::message::Message;
use crate::fields::Fields;
use crate::logs::entry::{Entry, Hit};
use crate::logs::{TextFormat, pattern, wire};
use crate::target;

pub(in crate::logs) const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    is_line: true,
    read,
};

/// Where version 3 cuts `[uri]`, Coraza cuts a tag and nginx cuts a line, less its line end.
const URI_LIMIT: usize = 200;
const CORAZA_LIMIT: usize = 280;
const NGINX_LIMIT: usize = 2046;

static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern("(ModSecurity|Coraza): "));
static SERVER_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([0-9]{4}/[0-9/]{5} [0-9:]{8}) \[[a-z]+\] |\[([A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9:.]+)\] \[",
    )
});
static CLIENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#".*\[client "?([^\]"]+)"?\]"#));
/// What nginx adds to a message, raw and unescaped.
static TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r", client: ([0-9A-Za-z.:]+), server: "));

/// Whether a line is a web server's own, such as a note that a connection closed.
pub fn is_server_line(line: &str) -> bool {
    SERVER_TIME.find(line).is_some_and(|time| time.start() == 0)
}

pub fn is_caddy_line(record: Fields) -> bool {
    ["level", "ts", "msg"].iter().all(|name| record.has(name))
}

fn read(line: &str) -> Option<Entry> {
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| pattern("^Access denied with code ([0-9]{3})"));
    let marker = MARKER.find(line)?;
    let (prefix, rest) = (&line[..marker.start()], &line[marker.end()..]);
    let is_coraza = marker.as_str().starts_with("Coraza");
    let is_v2 = !is_coraza && !rest.contains("[ref \"") && !rest.contains("Matched \"Operator");
    let trailer = TRAILER.captures(rest).filter(|_| !is_coraza && !is_v2);
    let (text, added) = rest.split_at(
        trailer
            .as_ref()
            .map_or(rest.len(), |trailer| trailer.get_match().start()),
    );
    // Apache doubles each backslash.
    let text = if is_v2 {
        text.replace(r"\\", r"\")
    } else {
        text.to_owned()
    };
    let message = Message::parse(&text);
    if !message.is_denial() && !text.starts_with("Warning") && message.tag("unique_id").is_none() {
        return None;
    }

    let hit = message.hit();
    let mut request =
        nginx_request(added, line.len() >= NGINX_LIMIT).or_else(|| match message.tag("uri")? {
            uri if is_coraza => Some(coraza_request(uri)),
            uri => Some(quoted_request(&hit).unwrap_or_else(|| path_only(uri, is_v2))),
        });
    let is_imitated = message.is_ambiguous()
        || TRAILER.find_iter(added).count() > 1
        || added.contains("[unique_id \"");
    request
        .iter_mut()
        .filter(|_| is_imitated)
        .for_each(wire::distrust);
    let client = CLIENT.captures(prefix).or(trailer);
    let time = SERVER_TIME
        .captures(prefix)
        .and_then(|time| time.get(1).or(time.get(2)));
    let id = message.tag("unique_id").map(str::to_owned);
    Some(Entry {
        is_piece: id.is_some(),
        id,
        time: time.map(|time| time.as_str().to_owned()),
        source_ip: client.map(|client| client[1].to_owned()),
        // A warning does not say what a later rule did.
        blocked: message.is_denial().then_some(true),
        status: STATUS.captures(&text).map(|status| status[1].to_owned()),
        request,
        hits: vec![hit],
    })
}

fn nginx_request(trailer: &str, is_cut: bool) -> Option<Request> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#", request: "(?:(.*? HTTP/[0-9.]+)"|(.*))(?:.*?, host: "([^"]*)")?(?:, referrer: "(.*?)"?$)?"#,
        )
    });
    let parts = PARTS.captures(trailer)?;
    let part = |position| parts.get(position).map(|part| part.as_str().to_owned());
    let mut request = wire::request_line(&part(1).or_else(|| part(2))?)?;
    target::add_header(&mut request, "Host", part(3));
    target::add_header(&mut request, "Referer", part(4));
    if is_cut {
        request.mark(Part::Headers, Fidelity::Cut);
    }
    Some(request)
}

fn coraza_request(uri: &str) -> Request {
    let uri = wire::unescaped(uri);
    let mut request = target::request_for(&uri);
    if uri.len() >= CORAZA_LIMIT {
        wire::mark_target(&mut request, Fidelity::Cut);
    }
    request
}

/// The target that a rule quoted, after its transformations and perhaps cut.
fn quoted_request(hit: &Hit) -> Option<Request> {
    let (_, uri) = hit
        .quotes
        .iter()
        .find(|(place, _)| ["REQUEST_URI", "REQUEST_URI_RAW"].contains(&place.as_str()))?;
    let mut request = target::request_for(uri);
    wire::mark_target(&mut request, Fidelity::Altered);
    Some(request)
}

fn path_only(uri: &str, is_v2: bool) -> Request {
    let mut request = Request::default();
    request.path = Some(wire::unescaped(uri));
    request.mark(
        Part::Path,
        if !is_v2 && uri.len() >= URI_LIMIT {
            Fidelity::Cut
        } else {
            Fidelity::Decoded
        },
    );
    request
}
