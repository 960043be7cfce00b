//! Finds where each value lies in a request's bytes, so that it can be replaced while every other
//! byte stays as it was logged. A parser that read and wrote the request again would lose those.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};
use regex::bytes::Regex;
use sentinelsandbox_model::Request;
use sentinelsandbox_model::inputs::MOST_INPUTS;

/// The bytes that would end a request's target early.
const ENDS_A_TARGET: &AsciiSet = &CONTROLS.add(b' ');
/// The characters that would end a header early.
const ENDS_A_HEADER: [char; 3] = ['\r', '\n', '\0'];
/// The length at which a name is cut, since each value under it has a copy.
const LONGEST_NAME: usize = 200;
/// The headers that describe the connection or a cache, and not the request.
const DROPPED_HEADERS: [&str; 9] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "if-modified-since",
    "if-none-match",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
];

/// What a piece of a request is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Path,
    Query,
    Header,
    Cookie,
    Body,
}

/// A path, a query, a header, one cookie or a body.
#[derive(Clone)]
pub struct Piece {
    pub area: Area,
    /// A header's or a cookie's name.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// One value in a piece.
#[derive(Debug, Clone)]
pub struct Slot {
    /// The piece's position.
    pub piece: usize,
    pub area: Area,
    pub range: Range<usize>,
    pub name: String,
    /// The value, once the piece's own encoding is undone.
    pub text: String,
}

/// A request's pieces. None has a byte that would end its line early.
pub fn pieces_of(request: &Request) -> Vec<Piece> {
    let piece = |area, name: &str, bytes: &[u8]| Piece {
        area,
        name: name.to_owned(),
        bytes: bytes.to_vec(),
    };
    let escaped =
        |bytes: Option<&[u8]>| percent_encode(bytes.unwrap_or_default(), ENDS_A_TARGET).to_string();
    let mut pieces = vec![
        piece(Area::Path, "", escaped(request.path_bytes()).as_bytes()),
        piece(Area::Query, "", escaped(request.query_bytes()).as_bytes()),
        piece(Area::Body, "", request.body_bytes().unwrap_or_default()),
    ];
    for (name, value) in request.headers.iter().flatten() {
        let value = value.replace(ENDS_A_HEADER, " ");
        if name.eq_ignore_ascii_case("cookie") {
            for cookie in cookies_in(&value) {
                let (name, value) = cookie.split_once('=').unwrap_or(("", cookie));
                pieces.push(piece(Area::Cookie, name, value.as_bytes()));
            }
        } else if is_sent(name) {
            pieces.push(piece(Area::Header, name, value.as_bytes()));
        }
    }
    pieces
}

fn is_sent(header: &str) -> bool {
    is_token(header) && !DROPPED_HEADERS.contains(&header.to_lowercase().as_str())
}

/// The headers that [`pieces_of`] drops or changes, as they were logged. A plain word or number,
/// such as a body's length, is left out.
pub fn unsent_headers(request: &Request) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (name, value) in request.headers.iter().flatten() {
        let is_plain = is_token(name) && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !is_plain && (!is_sent(name) || value.contains(ENDS_A_HEADER)) {
            pieces.push(Piece {
                area: Area::Header,
                name: name.clone(),
                bytes: value.clone().into_bytes(),
            });
        }
    }
    pieces
}

/// The cookies in a header. A semicolon that no name follows is part of a value.
fn cookies_in(header: &str) -> Vec<&str> {
    let mut cookies = Vec::new();
    let mut start = 0;
    for (at, _) in header.match_indices(';') {
        let next = header[at + 1..].trim_start();
        let name_length = next.find(|character| !is_in_token(character)).unwrap_or(0);
        if name_length > 0 && next[name_length..].starts_with('=') {
            cookies.push(header[start..at].trim());
            start = at + 1;
        }
    }
    cookies.push(header[start..].trim());
    cookies
}

/// Whether a word can be a method or a header's name.
pub fn is_token(word: &str) -> bool {
    !word.is_empty() && word.chars().all(is_in_token)
}

fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

/// Every value of a request, up to the limit on inputs.
pub fn slots_in(pieces: &[Piece]) -> Vec<Slot> {
    let is_type = |piece: &&Piece| piece.name.eq_ignore_ascii_case("content-type");
    let media_type = pieces
        .iter()
        .find(is_type)
        .map(|piece| String::from_utf8_lossy(&piece.bytes).to_lowercase());
    let mut slots = Vec::new();
    for (position, piece) in pieces.iter().enumerate() {
        let values = match piece.area {
            Area::Path => in_path(&piece.bytes),
            Area::Query => in_form(&piece.bytes),
            Area::Header => vec![whole(piece, lossy(&piece.bytes))],
            Area::Cookie => vec![whole(piece, percent_decoded(&piece.bytes))],
            Area::Body => in_body(piece, media_type.as_deref().unwrap_or_default()),
        };
        slots.extend(values.into_iter().map(|(range, name, text)| Slot {
            piece: position,
            area: piece.area,
            range,
            name,
            text,
        }));
    }
    slots
}

/// A value's place, its name and its text.
type Found = (Range<usize>, String, String);

fn whole(piece: &Piece, text: String) -> Found {
    (0..piece.bytes.len(), piece.name.clone(), text)
}

/// The stretch of a path from its first step that is more than a name.
fn in_path(path: &[u8]) -> Vec<Found> {
    static ODD_STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^/]*(?:[^-\w./~]|\.\.)"));
    let start = ODD_STEP.find(path).map(|step| step.start());
    Vec::from_iter(start.map(|start| {
        (
            start..path.len(),
            String::new(),
            percent_decoded(&path[start..]),
        )
    }))
}

fn in_body(body: &Piece, media_type: &str) -> Vec<Found> {
    let bytes = &body.bytes;
    match bytes.trim_ascii_start().first() {
        None => Vec::new(),
        Some(b'{' | b'[') => in_json(bytes),
        Some(_) if media_type.starts_with("multipart/") => in_multipart(bytes),
        // A document's type is not a value that can be replaced by itself.
        Some(b'<') if !lossy(bytes).contains("<!DOCTYPE") => in_xml(bytes),
        Some(_) if media_type.is_empty() || media_type.contains("urlencoded") => in_form(bytes),
        Some(_) => vec![whole(body, lossy(bytes))],
    }
}

fn in_form(form: &[u8]) -> Vec<Found> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern("(?:([^&=]*)=)?([^&]*)"));
    let decoded = |bytes: &[u8]| percent_decoded(lossy(bytes).replace('+', " ").as_bytes());
    named_values(&PAIR, form, decoded)
}

fn in_xml(document: &[u8]) -> Vec<Found> {
    static TEXT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"<([\w:.-]+)[^<>]*>(<!\[CDATA\[.*?\]\]>|[^<]+)"));
    let decoded = |bytes: &[u8]| {
        let entities = [
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&quot;", "\""),
            ("&apos;", "'"),
            ("&amp;", "&"),
        ];
        entities
            .iter()
            .fold(lossy(bytes), |text, (entity, character)| {
                text.replace(entity, character)
            })
    };
    named_values(&TEXT, document, decoded)
}

/// Each field's content, and each file's name.
fn in_multipart(body: &[u8]) -> Vec<Found> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"; name="([^"\r\n]*)"(?:\r?\n[^\r\n]+)*\r?\n\r?\n(.*?)\r?\n--"#)
    });
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"; name="([^"\r\n]*)"; filename="([^\r\n]*)""#));
    [
        named_values(&FIELD, body, lossy),
        named_values(&FILE, body, lossy),
    ]
    .concat()
}

/// Each string that is no key, under the last key before it.
fn in_json(document: &[u8]) -> Vec<Found> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*""#));
    let mut found = Vec::new();
    let mut name = String::new();
    for string in STRING.find_iter(document).take(MOST_INPUTS) {
        let text =
            serde_json::from_slice(string.as_bytes()).unwrap_or_else(|_| lossy(string.as_bytes()));
        if document[string.end()..]
            .trim_ascii_start()
            .starts_with(b":")
        {
            name = text.chars().take(LONGEST_NAME).collect();
        } else {
            found.push((string.start() + 1..string.end() - 1, name.clone(), text));
        }
    }
    found
}

/// The matches of a pattern whose groups are a name and a value.
fn named_values(pattern: &Regex, bytes: &[u8], decoded: impl Fn(&[u8]) -> String) -> Vec<Found> {
    let mut found = Vec::new();
    for groups in pattern.captures_iter(bytes).take(MOST_INPUTS) {
        let name = groups.get(1).map(|name| decoded(name.as_bytes()));
        if let Some(value) = groups
            .get(2)
            .filter(|value| name.is_some() || !value.is_empty())
        {
            found.push((
                value.range(),
                name.unwrap_or_default(),
                decoded(value.as_bytes()),
            ));
        }
    }
    found
}

#[expect(
    clippy::unwrap_used,
    reason = "each pattern is a literal that the tests compile"
)]
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?s-u){source}")).unwrap()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn percent_decoded(bytes: &[u8]) -> String {
    percent_decode(bytes).decode_utf8_lossy().into_owned()
}
