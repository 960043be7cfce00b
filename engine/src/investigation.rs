//! A proposal for a second look at an alert. It can only point: at a class, at one of the alert's own inputs, and at
//! decodings from a fixed list. So whoever writes it, a language model say, cannot supply a payload, target or verdict.

use std::io::Read;
use std::sync::LazyLock;

use flate2::read::{DeflateDecoder, GzDecoder, ZlibDecoder};
use sentinelsandbox_fixtures::contracts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::alert::{Alert, Request};
use crate::inputs::{self, Candidate, Kind};
use crate::redaction::{MOST_INPUTS_SHOWN, redact};
use crate::validation::{self, Invalid};
use crate::verdict::{Judgement, Verdict};

const MOST_DECODINGS: usize = 4;
const MOST_INFLATED_BYTES: u64 = 1 << 20;

type Decoder = fn(&[u8]) -> Option<Vec<u8>>;

/// Policy tries some of these by itself, but only one at a time and where the result is readable text.
const DECODERS: [(&str, Decoder); 9] = [
    ("url", |bytes| {
        Some(percent_encoding::percent_decode(bytes).collect())
    }),
    ("base64", |bytes| {
        inputs::base64_decoded(str::from_utf8(bytes).ok()?)
    }),
    ("base32", |bytes| {
        let unpadded: Vec<_> = bytes
            .iter()
            .filter(|byte| **byte != b'=')
            .map(u8::to_ascii_uppercase)
            .collect();
        data_encoding::BASE32_NOPAD.decode(&unpadded).ok()
    }),
    ("hex", |bytes| {
        hex::decode(bytes.strip_prefix(b"0x").unwrap_or(bytes)).ok()
    }),
    ("inflate", |bytes| {
        inflated(GzDecoder::new(bytes))
            .or_else(|| inflated(ZlibDecoder::new(bytes)))
            .or_else(|| inflated(DeflateDecoder::new(bytes)))
    }),
    ("utf16le", |bytes| {
        let units: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|pair| u16::from_le_bytes(*pair))
            .collect();
        Some(String::from_utf16(&units).ok()?.into())
    }),
    ("rot13", |bytes| {
        Some(bytes.iter().map(|byte| rot13(*byte)).collect())
    }),
    ("reversed", |bytes| {
        Some(
            str::from_utf8(bytes)
                .ok()?
                .chars()
                .rev()
                .collect::<String>()
                .into(),
        )
    }),
    ("decimal_codes", |bytes| {
        let codes = str::from_utf8(bytes)
            .ok()?
            .split(|c: char| !c.is_ascii_digit())
            .filter(|code| !code.is_empty());
        Some(
            codes
                .map(|code| char::from_u32(code.parse().ok()?))
                .collect::<Option<String>>()?
                .into(),
        )
    }),
];

fn inflated(decoder: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder
        .take(MOST_INFLATED_BYTES)
        .read_to_end(&mut bytes)
        .ok()
        .map(|_| bytes)
}

fn rot13(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct InvestigationSpec(Fields);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Fields {
    /// A position in the redacted view's `inputs`.
    input: usize,
    /// Outermost first.
    decodings: Vec<String>,
    class: String,
}

impl InvestigationSpec {
    /// The JSON Schema of a proposal about one of this many inputs.
    pub fn schema(inputs: usize) -> Value {
        let classes = Vec::from_iter(contracts().iter().map(|contract| &contract.class));
        let decoding = json!({"type": "string", "enum": DECODERS.map(|(name, _)| name)});
        json!({
            "type": "object",
            "properties": {
                "input": {"type": "integer", "enum": Vec::from_iter(0..inputs)},
                "decodings": {"type": "array", "items": decoding, "maxItems": MOST_DECODINGS},
                "class": {"type": "string", "enum": classes},
            },
            "required": ["input", "decodings", "class"],
            "additionalProperties": false,
        })
    }

    pub fn from_json(document: Value) -> Result<Self, Invalid> {
        static VALIDATOR: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
            validation::validator(&InvestigationSpec::schema(MOST_INPUTS_SHOWN).to_string())
        });
        validation::read(&VALIDATOR, document).map(Self)
    }

    /// The input that it points at.
    pub(crate) fn input(&self, all: &[Candidate]) -> Option<Candidate> {
        let mut shown = all.iter().filter(|found| {
            found.kind == Kind::Value && found.decodings.is_empty() && found.location != "path"
        });
        shown.nth(self.0.input).cloned()
    }

    /// An alert of nothing but the decoded input, for policy to gate like any other.
    pub(crate) fn alert_of(&self, input: &Candidate) -> Option<Alert> {
        let decode = |bytes: Vec<u8>, wanted: &String| {
            DECODERS.iter().find(|(name, _)| name == wanted)?.1(&bytes)
        };
        let decoded = self
            .0
            .decodings
            .iter()
            .try_fold(input.text.clone().into_bytes(), decode)?;
        let encoded =
            percent_encoding::percent_encode(&decoded, percent_encoding::NON_ALPHANUMERIC);
        let mut alert = Alert {
            request: Some(Request {
                query: Some(format!("q={encoded}")),
                ..Request::default()
            }),
            ..Alert::default()
        };
        alert.rule.class = Some(self.0.class.clone());
        Some(alert)
    }

    /// A reproduction stands, told in the original's terms. Anything else says nothing of the alert.
    pub(crate) fn conclude(
        &self,
        input: Option<&Candidate>,
        mut judgement: Judgement,
    ) -> Judgement {
        match (judgement.verdict, input, &mut judgement.evidence) {
            (Verdict::Reproduced, Some(input), Some(evidence)) => {
                evidence.parameter = redact(&input.location);
                evidence.decoding.splice(0..0, self.0.decodings.iter().cloned());
                judgement.comparison.iter_mut().for_each(|shown| shown.parameter.clone_from(&evidence.parameter));
                Judgement { missing: Vec::new(), ..judgement }
            }
            (Verdict::SandboxError | Verdict::PolicyRejected, ..) => judgement,
            _ => Judgement {
                verdict: Verdict::Inconclusive,
                reason: "proposal_not_reproduced".to_owned(),
                summary: "The proposed reading of the input had no effect, which says nothing of the alert.".to_owned(),
                // The input may have been a secret.
                comparison: None,
                missing: Vec::new(),
                ..judgement
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::Engine;

    use super::*;

    fn decoded(text: &str, decodings: &[&str]) -> Option<String> {
        let spec = InvestigationSpec::from_json(
            json!({"class": "sqli", "input": 0, "decodings": decodings}),
        )
        .unwrap();
        let alert = Alert::from_json(
            json!({"id": "a", "request": {"path": "/p", "headers": [["X-A", text]]}}),
        )
        .unwrap();
        let derived = spec.alert_of(&spec.input(&inputs::candidates(&alert).0)?)?;
        Some(spec.input(&inputs::candidates(&derived).0)?.text)
    }

    #[test]
    fn each_decoding_undoes_its_encoding() {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(b"1 OR 2").unwrap();
        let packed = base64::prelude::BASE64_STANDARD.encode(gzip.finish().unwrap());
        for (text, decodings) in [
            (packed.as_str(), &["base64", "inflate"][..]),
            ("geqe6uragi======", &["base32"]),
            ("310020004f00520020003200", &["hex", "utf16le"]),
            ("2%20EB%201", &["url", "rot13", "reversed"]),
            ("49,32,79,82,32,50", &["decimal_codes"]),
        ] {
            assert_eq!(
                decoded(text, decodings).as_deref(),
                Some("1 OR 2"),
                "{decodings:?}"
            );
        }
        assert_eq!(decoded("not packed", &["inflate"]), None);
    }

    #[test]
    fn a_proposal_has_no_room_for_anything_else() {
        let valid = json!({"class": "sqli", "input": 0, "decodings": ["rot13"]});
        for (key, value) in [
            ("verdict", json!("x")),
            ("class", json!("x")),
            ("input", json!("1 OR 1=1")),
            ("decodings", json!(["sh"])),
        ] {
            let mut proposal = valid.clone();
            proposal[key] = value;
            assert!(InvestigationSpec::from_json(proposal).is_err(), "{key}");
        }
    }
}
