//! A request in JSON. A part that is not UTF-8 is written twice: as text, and in base64.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::lenient;
use super::part::{Fidelity, Part};
use super::request::{Request, lacks_at_most_line_ends};

type Pairs = Vec<(String, String)>;

/// The fields as they are written. A request that is all text has none of those in base64.
#[derive(Serialize)]
#[serde(rename = "Request")]
struct Outgoing<'a> {
    method: &'a Option<String>,
    path: &'a Option<String>,
    query: &'a Option<String>,
    headers: &'a Option<Pairs>,
    body: &'a Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fidelity: &'a BTreeMap<Part, Fidelity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    headers_base64: Option<Pairs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64_fidelity: Option<Fidelity>,
}

/// The fields as they are read, before text and bytes have been checked against each other.
#[derive(Default, Deserialize)]
#[serde(default, rename = "Request", expecting = "struct Request")]
struct Incoming {
    method: Option<String>,
    path: Option<String>,
    query: Option<String>,
    headers: Option<Pairs>,
    body: Option<String>,
    #[serde(deserialize_with = "lenient::or_default")]
    fidelity: BTreeMap<Part, Fidelity>,
    path_base64: Option<String>,
    query_base64: Option<String>,
    headers_base64: Option<Pairs>,
    body_base64: Option<String>,
    body_base64_fidelity: Option<Fidelity>,
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let outgoing = Outgoing {
            method: &self.method,
            path: &self.path,
            query: &self.query,
            headers: &self.headers,
            body: &self.body,
            fidelity: &self.marks(),
            path_base64: self.binary(Part::Path).map(encode),
            query_base64: self.binary(Part::Query).map(encode),
            headers_base64: encode_headers(self),
            body_base64: self.binary(Part::Body).map(encode),
            body_base64_fidelity: self.body_bytes_mark(),
        };
        outgoing.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(Incoming::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Every header in base64, if any of them is not UTF-8.
fn encode_headers(request: &Request) -> Option<Pairs> {
    let count = request.headers.as_ref()?.len();
    if (0..count).all(|position| request.binary_header(position).is_none()) {
        return None;
    }
    let mut pairs = Vec::new();
    for (name, value) in request.header_bytes()? {
        pairs.push((encode(name), encode(value)));
    }
    Some(pairs)
}

/// Derives each part's text from its bytes, where the sender gave those.
fn read(incoming: Incoming) -> Result<Request, String> {
    let mut request = Request::default();
    if let Some(encoded) = incoming.path_base64 {
        request.set_path_bytes(decode(Part::Path, &encoded)?);
    }
    if let Some(encoded) = incoming.query_base64 {
        request.set_query_bytes(decode(Part::Query, &encoded)?);
    }
    if let Some(encoded) = incoming.body_base64 {
        request.set_body_bytes(decode(Part::Body, &encoded)?);
    }
    if let Some(encoded) = incoming.headers_base64 {
        let mut headers = Vec::new();
        for (name, value) in encoded {
            let name = decode(Part::Headers, &name)?;
            headers.push((name, decode(Part::Headers, &value)?));
        }
        request.set_header_bytes(headers);
    }
    take_text(Part::Path, incoming.path, &mut request.path)?;
    take_text(Part::Query, incoming.query, &mut request.query)?;
    take_text(Part::Headers, incoming.headers, &mut request.headers)?;
    // A log's reader may have trimmed the line ends from a binary body's text.
    if let (Some(given), Some(derived)) = (&incoming.body, &request.body)
        && request.is_binary(Part::Body)
        && lacks_at_most_line_ends(given, derived)
    {
        request.body = incoming.body;
    } else {
        take_text(Part::Body, incoming.body, &mut request.body)?;
    }
    request.method = incoming.method;
    request.fidelity = incoming.fidelity;
    request.set_body_bytes_mark(incoming.body_base64_fidelity);
    Ok(request)
}

fn decode(part: Part, encoded: &str) -> Result<Vec<u8>, String> {
    sentinelsandbox_encoding::base64::decode(encoded)
        .ok_or_else(|| format!("/request/{}_base64: it is not base64", part.name()))
}

/// Takes the text that the sender gave for a part. If its bytes read otherwise it is refused,
/// because whichever of the two was dropped could be the one that holds the attack.
fn take_text<T: PartialEq>(
    part: Part,
    given: Option<T>,
    derived: &mut Option<T>,
) -> Result<(), String> {
    if derived.is_none() {
        *derived = given;
    } else if given.is_some() && given != *derived {
        let name = part.name();
        return Err(format!(
            "/request/{name}: it differs from {name}_base64; give only one of them"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Alert, Invalid};

    fn request(request: Value) -> Result<Request, Invalid> {
        let alert = Alert::from_json(json!({"id": "a", "request": request}))?;
        Ok(alert.request.unwrap())
    }

    #[test]
    fn ordinary_text_is_written_without_base64_however_it_came() {
        let request = request(json!({"query_base64": encode(b"q=1"), "headers": []})).unwrap();
        assert_eq!(
            serde_json::to_string(&request).unwrap(),
            r#"{"method":null,"path":null,"query":"q=1","headers":[],"body":null}"#
        );
    }

    #[test]
    fn every_part_s_bytes_survive_the_schema() {
        let first = request(json!({
            "path_base64": encode(b"/\xfc"),
            "query_base64": encode(b"q=\xfd"),
            "headers_base64": [[encode(b"A"), encode(b"1")], [encode(b"B\xfb"), encode(b"\xfe")]],
            "body_base64": encode(b"\xff"),
        }))
        .unwrap();
        let second = request(json!(first)).unwrap();
        assert!(first == second);
        assert_eq!(second.path_bytes(), Some(&b"/\xfc"[..]));
        assert_eq!(second.query_bytes(), Some(&b"q=\xfd"[..]));
        assert_eq!(second.header_bytes().unwrap()[1].0, b"B\xfb");
        assert_eq!(second.body_bytes(), Some(&b"\xff"[..]));
        for part in Part::ALL {
            assert_eq!(second.fidelity_of(part), Fidelity::Altered);
        }
    }

    #[test]
    fn text_that_differs_from_its_bytes_is_refused_and_not_quoted() {
        let planted = encode(b"PLANTED\xff");
        for (given, place) in [
            (json!({"path": "/", "path_base64": planted}), "/path:"),
            (json!({"query": "", "query_base64": planted}), "/query:"),
            (json!({"body": "PLANTED", "body_base64": planted}), "/body:"),
            (
                json!({"headers": [["A", "PLANTED"]], "headers_base64": []}),
                "/headers:",
            ),
            (json!({"body_base64": "PLANTED!"}), "/body_base64:"),
        ] {
            let message = request(given).err().unwrap().to_string();
            assert!(message.contains(place), "{message}");
            assert!(!message.contains("PLANTED"), "{message}");
        }
    }

    #[test]
    fn a_binary_body_s_text_may_lack_its_last_line_ends_and_nothing_else() {
        let with_text = |text| request(json!({"body": text, "body_base64": encode(b"\xffa\r\n")}));
        let kept = with_text("\u{fffd}a").unwrap();
        assert_eq!(kept.body.as_deref(), Some("\u{fffd}a"));
        assert_eq!(kept.body_bytes(), Some(&b"\xffa\r\n"[..]));
        assert!(with_text("\u{fffd}").is_err());
    }

    #[test]
    fn bytes_whose_text_has_changed_leave_only_a_mark() {
        let mut changed = request(json!({"body_base64": encode(b"ab\xff")})).unwrap();
        changed.body = Some("b\u{fffd}".to_owned());
        let written = json!(changed);
        assert_eq!(written.get("body_base64"), None);
        assert_eq!(written["fidelity"], json!({"body": "altered"}));
        assert!(request(written).unwrap() == changed);
    }
}
