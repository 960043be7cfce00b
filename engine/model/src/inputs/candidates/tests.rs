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
