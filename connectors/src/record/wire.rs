//! Reads a request, or a piece of one, that a log wrote as HTTP's own text.

use sentinelsandbox_model::{Fidelity, Part, Request};

use super::decoder::Decoder;
use super::{headers, target};

/// The request in `METHOD target HTTP/1.1`.
///
/// The target may hold spaces. A line without its version is taken to have been cut.
pub fn request_line(line: &str) -> Option<Request> {
    let (method, rest) = line.split_once(' ')?;
    if !is_method(method) {
        return None;
    }
    let method = Some(method.to_owned());
    if let Some((whole_target, version)) = rest.rsplit_once(" HTTP/")
        && version.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        return Some(request_to(method, whole_target));
    }
    let mut request = request_to(method, rest);
    target::mark_target(&mut request, Fidelity::Cut);
    Some(request)
}

fn is_method(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
}

/// A request with this method and target.
pub fn request_to(method: Option<String>, target: &str) -> Request {
    let mut request = target::request_for(target);
    request.method = method;
    request
}

/// A request as it was sent, with its lines ended by `line_end`.
pub fn whole_request(text: &str, line_end: &str, decoder: Decoder) -> Option<Request> {
    let (line, rest) = text.split_at(text.find(line_end).unwrap_or(text.len()));
    let mut request = request_line(line)?;
    set_headers_and_body(&mut request, rest, line_end, decoder);
    Some(request)
}

/// Reads what follows a request line. Without the blank line, the headers were cut.
pub fn set_headers_and_body(request: &mut Request, text: &str, line_end: &str, decoder: Decoder) {
    let Some((head, logged_body)) = text.split_once(&line_end.repeat(2)) else {
        headers::set_lines(request, text.split(line_end));
        request.mark(Part::Headers, Fidelity::Cut);
        return;
    };
    headers::set_lines(request, head.split(line_end));

    // A body that has its stated length is as it was sent. In any other, the logger may have
    // rewritten the line ends.
    let stated_length = content_length(request);
    let body = if stated_length == Some(decoder.length(logged_body)) {
        logged_body.to_owned()
    } else {
        logged_body.replace(line_end, "\r\n")
    };
    if stated_length.is_some_and(|length| length < decoder.length(&body)) {
        request.mark(Part::Body, Fidelity::Altered);
    }
    request.body = Some(body);
}

/// The length that a request's first `Content-Length` header states.
pub fn content_length(request: &Request) -> Option<usize> {
    let stated = request.header_values("content-length").next()?;
    stated.trim().parse().ok()
}
