//! Finds every input of a request, and every form that an application could decode it into.

mod decoding;
mod json;
pub mod multipart;
mod request;
mod xml;

use std::collections::HashSet;

use sentinelsandbox_protocol::replay::Role;

use crate::alert::Alert;

pub use decoding::base64_decoded;

/// The most inputs that an alert may have, each decoding counted.
pub const MOST_INPUTS: usize = 20_000;
/// The most encodings and containers that may be wrapped around one input.
pub const DEEPEST_WRAPPING: usize = 12;
const MOST_DECODED_BYTES: usize = 16 << 20;
const LONGEST_LOCATION: usize = 200;

/// One name or value of the request, in one decoding.
#[derive(Clone)]
pub struct Candidate {
    /// Where it stands, such as `query.id` or `body.items[].name`.
    pub location: String,
    /// Its name, after those of the values that it was found inside.
    pub name: String,
    pub text: String,
    pub kind: Kind,
    pub role: Role,
    /// What was undone to reach it, outermost first, beyond the decoding that its place always gets.
    pub decodings: Vec<&'static str>,
    /// The position of the candidate that it was decoded from, or its own.
    pub root: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Value,
    Name,
    /// Another way to read text that other candidates already cover.
    Overlap,
}

/// The alert has more inputs, or deeper ones, than are replayed.
#[derive(Debug, PartialEq, Eq)]
pub enum Overflow {
    TooMany,
    TooDeep,
}

/// A name or value inside a container.
pub struct Field {
    /// The way to it from the container's top, such as `.items[].name`.
    pub path: String,
    pub name: String,
    pub text: String,
    pub kind: Kind,
    pub role: Role,
}

impl Field {
    fn value(path: &str, name: &str, text: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            name: name.to_owned(),
            text: text.into(),
            kind: Kind::Value,
            role: Role::Value,
        }
    }

    fn name(parent: &str, name: &str) -> Self {
        Self {
            kind: Kind::Name,
            ..Self::value(parent, "", name)
        }
    }

    fn overlap(text: impl Into<String>, role: Role) -> Self {
        Self {
            kind: Kind::Overlap,
            role,
            ..Self::value("", "", text)
        }
    }
}

/// A path one step longer, kept short however deep the document is.
fn descend(path: &str, step: &str) -> String {
    if path.len() + step.len() <= LONGEST_LOCATION {
        format!("{path}{step}")
    } else {
        format!("{}…", path.trim_end_matches('…'))
    }
}

/// The inputs as the request gives them, followed by all that can be decoded from those.
/// If they overflow, those found so far come with the reason.
pub fn candidates(alert: &Alert) -> (Vec<Candidate>, Option<Overflow>) {
    let fields = request::fields(alert);
    // Readers stop just past the limit, so empty and repeated fields count too: an attack could follow them unread.
    let is_cut_short = fields.len() > MOST_INPUTS;
    let fields = fields
        .into_iter()
        .filter(|field| !field.text.is_empty())
        .take(MOST_INPUTS + 1);
    let mut all: Vec<_> = fields
        .enumerate()
        .map(
            |(
                root,
                Field {
                    path,
                    name,
                    text,
                    kind,
                    role,
                },
            )| Candidate {
                location: path,
                // Every decoding and inner field copies it.
                name: name.chars().take(LONGEST_LOCATION).collect(),
                text,
                kind,
                role,
                decodings: Vec::new(),
                root,
            },
        )
        .collect();
    if is_cut_short {
        return (all, Some(Overflow::TooMany));
    }
    let mut seen = HashSet::new();
    let (mut next, mut bytes) = (0, 0);
    while let Some(outer) = all.get(next) {
        if all.len() > MOST_INPUTS || bytes > MOST_DECODED_BYTES {
            return (all, Some(Overflow::TooMany));
        }
        if outer.decodings.len() > DEEPEST_WRAPPING {
            return (all, Some(Overflow::TooDeep));
        }
        let Some(mut inner) = unwrap(outer) else {
            return (all, Some(Overflow::TooMany));
        };
        inner.retain(|inner| {
            !inner.text.is_empty()
                && seen.insert((
                    inner.root,
                    inner.role,
                    inner.name.clone(),
                    inner.text.clone(),
                ))
        });
        bytes += inner.iter().map(|inner| inner.text.len()).sum::<usize>();
        all.extend(inner);
        next += 1;
    }
    (all, None)
}

/// What one more decoding, or one more container, makes of a candidate. `None` if it holds too many fields.
fn unwrap(outer: &Candidate) -> Option<Vec<Candidate>> {
    let derive = |step, name: &str, text, kind, role| Candidate {
        location: outer.location.clone(),
        name: name.to_owned(),
        text,
        kind,
        role,
        decodings: [outer.decodings.as_slice(), &[step]].concat(),
        root: outer.root,
    };
    let decoded = decoding::once(&outer.text)
        .map(|(step, text)| derive(step, &outer.name, text, outer.kind, outer.role));
    let (container, fields) = if outer.role == Role::Document {
        ("", Vec::new())
    } else {
        contents(&outer.text)
    };
    if fields.len() > MOST_INPUTS {
        return None;
    }
    let inside = fields.into_iter().map(|field| {
        let role = if outer.role == Role::Routing && field.role == Role::Value {
            Role::Routing
        } else {
            field.role
        };
        derive(
            container,
            &descend(&outer.name, &format!(".{}", field.name)),
            field.text,
            field.kind,
            role,
        )
    });
    Some(decoded.chain(inside).collect())
}

/// The fields of a value that is itself a document. Addresses in a link's query or a token's claims are not fetched.
fn contents(text: &str) -> (&'static str, Vec<Field>) {
    let routing = |fields: Vec<Field>| {
        fields
            .into_iter()
            .map(|field| Field {
                role: Role::Routing,
                ..field
            })
            .collect()
    };
    if json::looks_like(text) {
        ("json", json::fields(text).0)
    } else if text.starts_with('<') {
        let mut fields = xml::fields(text).unwrap_or_default();
        // Only its length shows that a list was cut short.
        if fields.len() <= MOST_INPUTS {
            fields.retain(|field| !field.path.contains('@'));
        }
        ("xml", routing(fields))
    } else if let Some(parts) = decoding::jwt_parts(text) {
        (
            "jwt",
            routing(parts.iter().flat_map(|part| json::fields(part).0).collect()),
        )
    } else {
        let pairs = request::nested_query(text)
            .map(|query| request::pairs(query, false))
            .unwrap_or_default();
        (
            "query",
            routing(
                pairs
                    .into_iter()
                    .filter(|field| field.kind != Kind::Overlap)
                    .collect(),
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn found(request: Value) -> (Vec<(String, String)>, Option<Overflow>) {
        let (all, overflow) =
            candidates(&Alert::from_json(json!({"id": "a", "request": request})).unwrap());
        (
            all.into_iter()
                .map(|candidate| (candidate.location, candidate.text))
                .collect(),
            overflow,
        )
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
        let (all, _) =
            candidates(&Alert::from_json(json!({"id": "a", "request": request})).unwrap());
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
            let (fields, _) = multipart::fields(&parts, "");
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
}
