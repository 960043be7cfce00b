//! An alert's inputs: each field of its request, and all that can be decoded or unpacked from one.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use sentinelsandbox_protocol::replay::Role;

use super::candidate::{Candidate, JOINED};
use super::decoders::Decodings;
use super::field::{Field, InputKind, MOST_INPUT_BYTES, MOST_INPUTS, descend};
use super::text::Source;
use super::{certificate, decoders, form, framing, joined, json, markup, nested_xml, request};
use crate::alert::Alert;

/// The most encodings and containers that may be wrapped around one input.
pub const DEEPEST_WRAPPING: usize = 12;

/// Why not all of an alert's inputs were found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// There are more than [`MOST_INPUTS`] of them or of levels of nesting, or they have too much text.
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
        Self::within(alert, MOST_INPUT_BYTES).0
    }

    /// The same inputs as [`of`](Self::of) finds, if that takes no more than this many bytes.
    pub fn if_under(alert: &Alert, most_bytes: usize) -> Option<Self> {
        let (inputs, left_to_inflate) = Self::within(alert, most_bytes);
        let may_lack_room = inputs.overflow == Some(Overflow::TooMany) || left_to_inflate == 0;
        (!may_lack_room).then_some(inputs)
    }

    /// The inputs, and how many more bytes could have been inflated.
    fn within(alert: &Alert, most_bytes: usize) -> (Self, usize) {
        let fields = request::fields(alert, most_bytes);
        // Empty fields count too: the readers stop at the limit, so an attack could follow them.
        let is_cut_short = fields.len() > MOST_INPUTS;

        let mut candidates = Vec::new();
        for field in fields {
            if !field.input.text.is_empty() && candidates.len() <= MOST_INPUTS {
                candidates.push(Candidate::from_field(field, candidates.len()));
            }
        }
        let mut room_to_inflate = most_bytes;
        let overflow = if is_cut_short {
            Some(Overflow::TooMany)
        } else {
            unwrap_all(&mut candidates, most_bytes, &mut room_to_inflate)
                .and_then(|()| add_joined(&mut candidates, most_bytes))
                .err()
        };
        let inputs = Self {
            candidates,
            overflow,
        };
        (inputs, room_to_inflate)
    }
}

fn bytes_of(candidates: &[Candidate]) -> usize {
    candidates.iter().map(|input| input.text.len()).sum()
}

/// Appends all that can be unwrapped from the candidates, the shallowest first.
fn unwrap_all(
    candidates: &mut Vec<Candidate>,
    most_bytes: usize,
    room_to_inflate: &mut usize,
) -> Result<(), Overflow> {
    // The hash has a random key, so nobody can choose two inputs that it takes for one.
    let hasher = RandomState::new();
    let mut seen = HashSet::new();
    let mut bytes = bytes_of(candidates);
    let mut next = 0;
    while let Some(outer) = candidates.get(next) {
        if candidates.len() > MOST_INPUTS || bytes > most_bytes {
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
            let (found, is_sealed) = unwrap_once(outer, room_to_inflate)?;
            candidates[next].is_sealed = is_sealed;
            found
        };
        for inner in found {
            let identity = (inner.root, inner.role, &inner.name, &inner.text);
            if !inner.text.is_empty() && seen.insert(hasher.hash_one(identity)) {
                bytes += inner.text.len();
                candidates.push(inner);
            }
        }
        next += 1;
    }
    Ok(())
}

/// Appends each value that leaves something open, joined to its neighbours.
fn add_joined(candidates: &mut Vec<Candidate>, most_bytes: usize) -> Result<(), Overflow> {
    let mut found = Vec::new();
    let mut bytes = bytes_of(candidates);
    for (position, input) in joined::joinings(candidates) {
        bytes += input.text.len();
        let root = candidates.len() + found.len();
        if root >= MOST_INPUTS || bytes > most_bytes {
            return Err(Overflow::TooMany);
        }
        let first = &candidates[position];
        let field = Field::value("", &first.name, input).overlapping();
        // It is its own root, since it is not made of one field's text alone.
        found.push(Candidate {
            root,
            ..first.inner(&[JOINED], field)
        });
    }
    candidates.extend(found);
    Ok(())
}

/// What one more decoding, or one more container, makes of a candidate, and whether it is sealed.
fn unwrap_once(outer: &Candidate, room: &mut usize) -> Result<(Vec<Candidate>, bool), Overflow> {
    let source = Source::new(&outer.text, outer.bytes.as_deref());
    let mut whole = Decodings::of(&source, room);
    // An uploaded archive is a file, for the file analyser to open.
    if outer.role != Role::Document {
        whole.add_unpacked(&source);
    }
    certificate::drop_run_together_text(&outer.name, &mut whole);
    let is_sealed_whole = whole.is_sealed;
    let mut has_sealed_stretch = false;
    let is_encoded_whole = whole.results.iter().any(|(steps, _)| steps[0] == "base64");
    let mut found = decoded(outer, whole, outer.role);

    if outer.role != Role::Document {
        let (container, fields) = contents(&source);
        // A `+` that was read as a space has cut its stretch in two.
        let has_cut_stretches = outer.decodings.contains(&"plus");
        if fields.is_empty() && !is_encoded_whole && !has_cut_stretches {
            let stretches = Decodings::of_stretches(&outer.text, room);
            has_sealed_stretch = stretches.is_sealed;
            // What a cookie or a link carries along is not fetched. What a parameter does may be.
            let place = outer.location.as_str();
            let is_parameter = place.starts_with("query") || place.starts_with("body");
            let is_fetched = is_parameter && !outer.text.contains("://");
            let role = if is_fetched {
                outer.role
            } else {
                Role::Routing
            };
            found.extend(decoded(outer, stretches, role));
        }
        found.extend(inside(outer, container, fields)?);
    }
    for mut address in inside(outer, "markup", markup::addresses(&outer.text))? {
        // A renderer fetches it, wherever the markup came from.
        address.role = Role::Value;
        found.push(address);
    }
    // One reading of the whole may find damage where another opens the same bytes.
    let is_opened = found
        .iter()
        .any(|inner| inner.decodings.last() == Some(&decoders::INFLATE));
    Ok((found, has_sealed_stretch || is_sealed_whole && !is_opened))
}

/// The candidates for what was decoded from one.
fn decoded(outer: &Candidate, decodings: Decodings, role: Role) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (steps, input) in decodings.results {
        let mut field = Field::value("", &outer.name, input).with_role(role);
        field.kind = outer.kind;
        found.push(outer.inner(&steps, field));
    }
    found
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
        found.push(outer.inner(&[container], field));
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
    if text.trim_start().starts_with('<') {
        return ("xml", nested_xml::fields(text, source));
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

/// Marks fields whose addresses an application does not fetch: those in a token's claims or a
/// link's query.
fn never_fetched(mut fields: Vec<Field>) -> Vec<Field> {
    for field in &mut fields {
        field.role = Role::Routing;
    }
    fields
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
    use serde_json::{Value, json};

    use super::*;
    use crate::Request;
    use crate::inputs::field::LONGEST_LOCATION;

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
        let nested = |depth: usize| {
            let deep = format!("{}\"end\"{}", "[".repeat(depth), "]".repeat(depth));
            found(body("application/json", &deep))
        };
        assert!(nested(MOST_INPUTS).0.iter().any(|(_, text)| text == "end"));
        assert_eq!(nested(MOST_INPUTS + 1).1, Some(Overflow::TooMany));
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

    fn base64(bytes: impl AsRef<[u8]>) -> String {
        data_encoding::BASE64URL_NOPAD.encode(bytes.as_ref())
    }

    fn packed(mut encoder: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        packed(GzEncoder::new(bytes, Compression::fast()))
    }

    fn inputs_of_value(value: &str) -> Vec<Candidate> {
        inputs(json!({"body": json!({"v": value}).to_string()})).candidates
    }

    #[test]
    fn text_is_found_when_packed_or_encoded_inside_other_text() {
        let text = b"a hidden input".as_slice();
        let zlib = packed(ZlibEncoder::new(text, Compression::best()));
        let deep = format!(
            r#" {{"a":{}"a hidden input"{}}}"#,
            "[".repeat(500),
            "]".repeat(500)
        );
        for value in [
            base64(gzip(text)),
            hex::encode(&zlib),
            base64(packed(DeflateEncoder::new(text, Compression::best()))),
            format!(".{}.signature", base64(&zlib)),
            format!("data:text/plain;base64,{}", base64(text)),
            format!("v1-{}--signature", hex::encode(text)),
            format!("{}.{}.", base64(deep), base64("no JSON")),
        ] {
            let all = inputs_of_value(&value);
            assert!(
                all.iter().any(|input| input.text.as_bytes() == text),
                "{value}"
            );
            assert!(all.iter().all(|input| !input.is_sealed), "{value}");
        }
    }

    #[test]
    fn packed_bytes_that_cannot_be_opened_are_sealed() {
        let whole = gzip(b"a hidden input");
        for bytes in [
            whole[..whole.len() - 12].to_vec(),
            gzip(&whole),
            gzip(&vec![b'a'; 2 << 20]),
            b"BZh91AY&SY\x81\x92".to_vec(),
            b"PK\x03\x04\x14\0\0\0\x08\0\x81".to_vec(),
        ] {
            let all = inputs_of_value(&base64(&bytes));
            assert!(
                all.iter().any(|input| input.is_sealed),
                "{:x?}",
                &bytes[..10]
            );
        }
    }

    #[test]
    fn a_packed_object_keeps_its_exact_bytes() {
        let stream = b"\xac\xed\0\x05sr\0\x03a.B\x81\x02\x93\x04\x02\0\0xp".as_slice();
        let all = inputs_of_value(&base64(gzip(stream)));
        assert!(
            all.iter()
                .any(|input| input.bytes.as_deref() == Some(stream))
        );
    }

    #[test]
    fn numbers_in_an_array_are_values_and_may_spell_text() {
        assert_found(
            body(
                "application/json",
                r#"{"a":[7, [-1.5], true, 8],"b":[49, 32,79,82,32,49,61,49]}"#,
            ),
            &[
                ("body.a[]", "7"),
                ("body.a[][]", "-1.5"),
                ("body.a[]", "8"),
                ("body.b[]", "1 OR 1=1"),
            ],
        );
    }

    #[test]
    fn nested_markup_gives_its_attributes_and_only_what_is_fetched_is_a_value() {
        for (value, text, role) in [
            (" <order id='1 &#79;R 2'/>", "1 OR 2", Some(Role::Value)),
            (
                "<a><url>http://h/</url></a>",
                "http://h/",
                Some(Role::Value),
            ),
            (
                "<p title='a'><img src='http://h/'/></p>",
                "http://h/",
                Some(Role::Value),
            ),
            (
                "<p title='a'>http://h/</p>",
                "http://h/",
                Some(Role::Routing),
            ),
            (
                "<job><p>http://h/</p></job>",
                "http://h/",
                Some(Role::Value),
            ),
            ("<p title='a'/>", "a", Some(Role::Routing)),
            ("<p style='top: 0'/>", "top: 0", None),
        ] {
            let all = inputs_of_value(value);
            let found = all.iter().find(|input| input.text == text);
            assert_eq!(found.map(|input| input.role), role, "{value}");
        }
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
