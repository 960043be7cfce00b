//! An alert's inputs: each field of its request, and all that can be decoded or unpacked from one.

use std::collections::HashSet;

use sentinelsandbox_protocol::replay::Role;

use super::field::{Field, InputKind, LONGEST_LOCATION, MOST_INPUTS, descend};
use super::text::Source;
use super::{decoders, form, framing, json, request, xml};
use crate::alert::Alert;
use crate::location::Location;

/// The most encodings and containers that may be wrapped around one input.
pub const DEEPEST_WRAPPING: usize = 12;
/// The most text that may be decoded from an alert's fields. The exact bytes beside that text are
/// never more than a few times as long as it or as what it was decoded from.
const MOST_DECODED_BYTES: usize = 16 << 20;

/// One name or value of the request, in one decoding. Policy decides whether it is replayed.
#[derive(Clone)]
pub struct Candidate {
    /// Where it stands, such as `query.id` or `body.items[].name`.
    pub location: Location<'static>,
    /// Its name, after those of the values that it was found inside.
    pub name: String,
    /// What the fixtures read.
    pub text: String,
    /// The exact bytes, if they are not those of `text`: when they are not UTF-8, or when `text` is
    /// only the readable stretch of them.
    pub bytes: Option<Vec<u8>>,
    /// Whether it is a value, a name, or another reading of those.
    pub kind: InputKind,
    /// What it is in its request, which limits where it can act.
    pub role: Role,
    /// What was undone to reach it, outermost first, beyond the decoding that its place always gets.
    pub decodings: Vec<&'static str>,
    /// The position of the request's own field that it was decoded from, which may be itself.
    pub root: usize,
}

/// Why not all of an alert's inputs were found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// There are more than [`MOST_INPUTS`], or they decode to too much text.
    TooMany,
    /// One is wrapped more deeply than [`DEEPEST_WRAPPING`].
    TooDeep,
}

/// The inputs of one alert.
pub struct Inputs {
    /// The inputs as the request gives them, followed by all that can be decoded from those.
    pub candidates: Vec<Candidate>,
    /// Why the search stopped early, if it did. The candidates are then those found so far.
    pub overflow: Option<Overflow>,
}

impl Inputs {
    /// Finds every input of an alert.
    pub fn of(alert: &Alert) -> Self {
        let fields = request::fields(alert);
        // Empty fields count too: the readers stop at the limit, so an attack could follow them.
        let is_cut_short = fields.len() > MOST_INPUTS;

        let mut candidates = Vec::new();
        for field in fields {
            if !field.input.text.is_empty() && candidates.len() <= MOST_INPUTS {
                candidates.push(Candidate::from_field(field, candidates.len()));
            }
        }
        let overflow = if is_cut_short {
            Some(Overflow::TooMany)
        } else {
            unwrap_all(&mut candidates).err()
        };
        Self {
            candidates,
            overflow,
        }
    }
}

impl Candidate {
    /// Whether it is a value as the request gives it, and not a name, an overlap or a decoding.
    pub fn is_given_value(&self) -> bool {
        self.kind == InputKind::Value && self.decodings.is_empty()
    }

    fn from_field(field: Field, position: usize) -> Self {
        Self {
            location: Location::parse(field.path),
            // The name is cut because every decoding and inner field copies it.
            name: field.name.chars().take(LONGEST_LOCATION).collect(),
            text: field.input.text,
            bytes: field.input.bytes,
            kind: field.kind,
            role: field.role,
            decodings: Vec::new(),
            root: position,
        }
    }

    /// The candidate for a field that one more step finds in this one. It keeps this location.
    fn inner(&self, step: &'static str, field: Field) -> Self {
        Self {
            location: self.location.clone(),
            name: field.name,
            text: field.input.text,
            bytes: field.input.bytes,
            kind: field.kind,
            role: field.role,
            decodings: [self.decodings.as_slice(), &[step]].concat(),
            root: self.root,
        }
    }
}

/// Appends all that can be unwrapped from the candidates, the shallowest first.
fn unwrap_all(candidates: &mut Vec<Candidate>) -> Result<(), Overflow> {
    let mut seen = HashSet::new();
    let mut decoded_bytes = 0;
    let mut next = 0;
    while let Some(outer) = candidates.get(next) {
        if candidates.len() > MOST_INPUTS || decoded_bytes > MOST_DECODED_BYTES {
            return Err(Overflow::TooMany);
        }
        if outer.decodings.len() > DEEPEST_WRAPPING {
            return Err(Overflow::TooDeep);
        }
        let found = if let Some((format, fields)) = framing::open(outer) {
            let values = inside(outer, format, fields)?;
            candidates[next].role = Role::Framing;
            values
        } else {
            unwrap_once(outer)?
        };
        for inner in found {
            let identity = (
                inner.root,
                inner.role,
                inner.name.clone(),
                inner.text.clone(),
            );
            if !inner.text.is_empty() && seen.insert(identity) {
                decoded_bytes += inner.text.len();
                candidates.push(inner);
            }
        }
        next += 1;
    }
    Ok(())
}

/// What one more decoding, or one more container, makes of a candidate.
fn unwrap_once(outer: &Candidate) -> Result<Vec<Candidate>, Overflow> {
    let source = Source::new(&outer.text, outer.bytes.as_deref());
    let mut found = Vec::new();
    for (decoding, input) in decoders::each_decoding(&source) {
        let mut field = Field::value("", &outer.name, input).with_role(outer.role);
        field.kind = outer.kind;
        found.push(outer.inner(decoding, field));
    }
    if outer.role == Role::Document {
        return Ok(found);
    }

    let (container, fields) = contents(&source);
    found.extend(inside(outer, container, fields)?);
    Ok(found)
}

/// The candidates for the fields that a container holds.
fn inside(
    outer: &Candidate,
    container: &'static str,
    fields: Vec<Field>,
) -> Result<Vec<Candidate>, Overflow> {
    if fields.len() > MOST_INPUTS {
        return Err(Overflow::TooMany);
    }
    let mut found = Vec::new();
    for mut field in fields {
        field.name = descend(&outer.name, &format!(".{}", field.name));
        if outer.role == Role::Routing && field.role == Role::Value {
            field.role = Role::Routing;
        }
        found.push(outer.inner(container, field));
    }
    Ok(found)
}

/// The format and the fields of a value that is itself a document.
fn contents(source: &Source) -> (&'static str, Vec<Field>) {
    let text = source.text();
    if json::looks_like(text) {
        let (fields, _) = json::fields(text, source);
        return ("json", fields);
    }
    if text.starts_with('<') {
        let mut fields = xml::fields(text, source).unwrap_or_default();
        // Attributes are dropped, but not from a list that was cut short: only its length shows that.
        if fields.len() <= MOST_INPUTS {
            fields.retain(|field| !field.path.contains('@'));
        }
        return ("xml", never_fetched(fields));
    }
    if let Some(parts) = decoders::jwt_parts(text) {
        let mut fields = Vec::new();
        for part in &parts {
            let (found, _) = json::fields(&part.text, &part.source());
            fields.extend(found);
        }
        return ("jwt", never_fetched(fields));
    }
    let mut fields = match form::query_in(text) {
        Some(query) => form::fields(query, source, false),
        None => Vec::new(),
    };
    fields.retain(|field| field.kind != InputKind::Overlap);
    ("query", never_fetched(fields))
}

/// Marks fields whose addresses an application does not fetch: those in markup's text, a token's
/// claims or a link's query.
fn never_fetched(mut fields: Vec<Field>) -> Vec<Field> {
    for field in &mut fields {
        field.role = Role::Routing;
    }
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Request;

    fn inputs(request: Value) -> Inputs {
        Inputs::of(&Alert::from_json(json!({"id": "a", "request": request})).unwrap())
    }

    fn found(request: Value) -> (Vec<(String, String)>, Option<Overflow>) {
        let inputs = inputs(request);
        let located = |candidate: Candidate| (candidate.location.to_string(), candidate.text);
        let all = inputs.candidates.into_iter().map(located).collect();
        (all, inputs.overflow)
    }

    #[track_caller]
    fn assert_found(request: Value, expected: &[(&str, &str)]) {
        let (all, overflow) = found(request);
        assert_eq!(overflow, None);
        for (location, text) in expected {
            assert!(
                all.contains(&((*location).to_owned(), (*text).to_owned())),
                "{location} {text:?} is not in {all:?}"
            );
        }
    }

    fn body(kind: &str, body: &str) -> Value {
        json!({"headers": [["Content-Type", kind]], "body": body})
    }

    #[test]
    fn the_url_and_headers_give_names_and_values() {
        let request = json!({
            "path": "/item/a%20b", "query": "q=x+y&%3Cb%3E=1&d=1&d=2",
            "headers": [["Cookie", "a=1; b=x%27"], ["X-Note", "hi"]],
        });
        let expected = [
            ("path", "/item/a b"),
            ("path.2", "a b"),
            ("query.q", "x y"),
            ("query", "<b>"),
            ("query", "<b>=1"),
            ("query.d", "1,2"),
            ("cookie.b", "x'"),
            ("header.x-note", "hi"),
        ];
        assert_found(request, &expected);
    }

    #[test]
    fn json_gives_repeated_keys_and_survives_depth_and_cuts() {
        assert_found(
            body(
                "application/json",
                r#"{"a":"one","a":"two","b":[{"c":"\u0027"}]}"#,
            ),
            &[("body.a", "one"), ("body.a", "two"), ("body.b[].c", "'")],
        );
        assert_found(
            body("text/plain", r#"{"a":"cut \"he"#),
            &[("body.a", "cut \"he")],
        );
        let deep = format!("{}\"end\"{}", "[".repeat(50_000), "]".repeat(50_000));
        assert!(
            found(body("application/json", &deep))
                .0
                .iter()
                .any(|(_, text)| text == "end")
        );
    }

    #[test]
    fn xml_and_multipart_give_text_attributes_and_file_names() {
        assert_found(
            body(
                "text/xml",
                "<a k='v&apos;'><b>1 &#79;R<![CDATA[ 2]]></b></a>",
            ),
            &[("body.a@k", "v'"), ("body.a.b", "1 OR 2")],
        );
        let parts = "--x\r\nContent-Disposition: form-data; name=\"f\"; filename=\"..\\a\\\"b\"\r\n\r\ndata\r\n--x\r\n\
            Content-Disposition: form-data; name=n\r\n\r\nvalue\r\n--x--\r\n";
        assert_found(
            body("multipart/form-data; boundary=\"x\"", parts),
            &[("body.f@filename", "..\\a\"b"), ("body.n", "value")],
        );
    }

    #[test]
    fn encodings_and_containers_are_undone_in_any_order() {
        // The base64 of {"k":"%3Ci%3E &#39;"}.
        assert_found(
            json!({"query": "s=eyJrIjoiJTNDaSUzRSAmIzM5OyJ9&p=%c0%ae%c0%af&w=%EF%BC%9C"}),
            &[("query.s", "<i> '"), ("query.p", "./"), ("query.w", "<")],
        );
    }

    #[test]
    fn only_well_formed_framing_in_its_own_place_is_opened() {
        let document = "query { user(name: \"x'\") {\nid\n} }";
        let in_json = |name: &str, text: &str| json!({"body": json!({name: text}).to_string()});
        let accept = |text: &str| json!({"headers": [["Accept", text]]});
        for (request, role) in [
            (in_json("query", document), Role::Framing),
            (json!({"body": document}), Role::Framing),
            (accept("a/b;q=1"), Role::Framing),
            (in_json("host", document), Role::Value),
            (in_json("query", &format!("{document};")), Role::Value),
            (accept("a/b;id"), Role::Value),
        ] {
            let all = inputs(request.clone()).candidates;
            let value = all.iter().find(|input| input.is_given_value()).unwrap();
            assert_eq!(value.role, role, "{request}");
        }
        assert_found(in_json("query", document), &[("body.query", "x'")]);
    }

    #[test]
    fn too_many_or_too_deep_inputs_are_reported() {
        let many: Vec<_> = (0..MOST_INPUTS).map(|n| format!("p{n}={n}")).collect();
        assert_eq!(
            found(json!({"query": many.join("&")})).1,
            Some(Overflow::TooMany)
        );
        assert_eq!(
            found(json!({"query": format!("q=%{}27", "25".repeat(20))})).1,
            Some(Overflow::TooDeep)
        );
    }

    #[test]
    fn padding_cannot_hide_the_input_that_follows_it() {
        let padding = |piece: &str| piece.repeat(MOST_INPUTS + 1);
        for request in [
            json!({"query": format!("{}q=last", padding("=&"))}),
            json!({"query": format!("q=[{}\"last\"]", padding("\"a\","))}),
            json!({"query": format!("q=<a>{}last</a>", padding("<b c='d'/>"))}),
            body(
                "application/json",
                &format!("[{}\"last\"]", padding("\"\",")),
            ),
        ] {
            assert_eq!(found(request).1, Some(Overflow::TooMany));
        }
        assert_found(
            json!({"headers": [["Cookie", format!("{}a=last", padding(";"))]]}),
            &[("cookie.a", "last")],
        );
        let parts = format!(
            "{}--x\nContent-Disposition: form-data; name=a\n\nlast\n--x--",
            padding("--x\n")
        );
        assert_found(
            body("multipart/form-data; boundary=x", &parts),
            &[("body.a", "last")],
        );
    }

    #[test]
    fn a_long_name_is_not_copied_whole_to_each_input_under_it() {
        let request = json!({"query": format!("{}=[\"a\",\"b\"]", "n".repeat(5000))});
        let all = inputs(request).candidates;
        assert!(
            all.iter()
                .all(|candidate| candidate.name.len() < 2 * LONGEST_LOCATION)
        );
    }

    #[test]
    fn a_part_is_only_a_document_if_every_server_takes_it_for_a_file() {
        for (rest, role) in [
            ("; filename=\"a.txt\"", Role::Document),
            ("; filename=\"\"", Role::Value),
            ("; x-filename=a", Role::Value),
            ("\r\nContent-Type: text/plain; filename=a", Role::Value),
        ] {
            let parts = format!(
                "--x\r\nContent-Disposition: form-data; name=\"f\"{rest}\r\n\r\ncontent\r\n--x--"
            );
            let fields = inputs(json!({"body": parts})).candidates;
            assert_eq!(
                fields
                    .iter()
                    .find(|field| field.text == "content")
                    .unwrap()
                    .role,
                role,
                "{rest}"
            );
        }
    }

    #[test]
    fn noise_around_encoded_text_does_not_hide_it() {
        let padded = hex::encode([&[0x81; 40], b"a hidden input".as_slice(), &[0x02; 40]].concat());
        assert_found(
            json!({"query": format!("q={padded}")}),
            &[("query.q", "a hidden input")],
        );
    }

    #[test]
    fn an_input_whose_text_is_not_exact_keeps_its_bytes() {
        type Set = fn(&mut Request, &'static [u8]);
        let path: Set = |request, bytes| request.set_path_bytes(bytes);
        let query: Set = |request, bytes| request.set_query_bytes(bytes);
        let body: Set = |request, bytes| request.set_body_bytes(bytes);
        let header: Set = |request, bytes| request.add_header_bytes("A", bytes);
        let cookie: Set = |request, bytes| request.add_header_bytes("Cookie", bytes);
        let multipart =
            b"--x\nContent-Disposition: form-data; name=f; filename=\"\xfe\"\n\n\xac\xed\n--x--";
        let table: [(Set, &[u8], &str, &[u8]); 17] = [
            (body, b"\xac\xed\0\x05", "body", b"\xac\xed\0\x05"),
            (body, b"\xef\xbb\xbfa=\xff&b=\xfe+", "body.b", b"\xfe "),
            (body, b"{\"a\":\"\xff\\n\"}", "body.a", b"\xff\n"),
            (body, b"<a>\xff&lt;\xfe</a>", "body.a", b"\xff<\xfe"),
            (body, b"<a b='\xff&lt;'/>", "body.a@b", b"\xff<"),
            (body, multipart, "body.f", b"\xac\xed"),
            (body, multipart, "body.f@filename", b"\xfe"),
            (path, b"/a/%FE\xff", "path.2", b"\xfe\xff"),
            (path, b"/\xfe?q=\xff", "query.q", b"\xff"),
            (query, b"q=%c0%ae", "query.q", b"\xc0\xae"),
            (query, b"q=%25AC%ED", "query.q", b"\xac\xed"),
            (query, b"q=%FE&q=a", "query.q", b"\xfe,a"),
            (query, b"q=/a?b=%FE%26c=1", "query.q", b"\xfe"),
            (
                query,
                b"q=rO0ABWphdmEudXRpbC5NYXA",
                "query.q",
                b"\xac\xed\0\x05java.util.Map",
            ),
            (
                query,
                b"q=ff6162636465666768696a6b6c",
                "query.q",
                b"\xffabcdefghijkl",
            ),
            (header, b"a\xff", "header.a", b"a\xff"),
            (cookie, b"a=\xfe; b=\"\xff\"", "cookie.b", b"\xff"),
        ];
        for (set, given, location, bytes) in table {
            let mut alert = Alert::default();
            set(alert.request.insert(Request::default()), given);
            let is_found = Inputs::of(&alert).candidates.iter().any(|candidate| {
                candidate.location.as_str() == location && candidate.bytes.as_deref() == Some(bytes)
            });
            assert!(is_found, "{}", given.escape_ascii());
        }
    }

    #[test]
    fn ordinary_text_has_no_bytes_beside_it() {
        let request = json!({"path": "/caf%C3%A9", "query": "q=PGE%2B&r=%2541", "body": "é"});
        let all = inputs(request).candidates;
        assert!(all.iter().all(|candidate| candidate.bytes.is_none()));
    }
}
