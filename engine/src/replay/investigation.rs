//! A proposal for a second look at an alert.
//!
//! It can only point: at a class, at one of the alert's own inputs, and at decodings from a fixed
//! list. So whoever writes it, a language model say, cannot supply a payload, a target or a verdict.

use std::sync::LazyLock;

use sentinelsandbox_protocol::classes::contracts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use sentinelsandbox_model::inputs::{Candidate, decoders};
use sentinelsandbox_model::redaction::{MOST_INPUTS_SHOWN, redact};
use sentinelsandbox_model::validation::Schema;
use sentinelsandbox_model::{Alert, Invalid, Judgement, Request, Verdict};

const MOST_DECODINGS: usize = 4;

/// A checked proposal to decode one of an alert's inputs in some way, and replay it as some class.
///
/// Give it to [`Batch::investigate`](crate::Batch::investigate).
#[derive(Debug, Clone, Serialize)]
pub struct InvestigationSpec(Proposal);

/// The proposal's fields. They are private so that only the schema's check can make a spec.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Proposal {
    /// A position in the redacted view's `inputs`.
    input: usize,
    /// The names of the decoders to apply, outermost first.
    decodings: Vec<String>,
    /// The class to try first.
    class: String,
}

impl InvestigationSpec {
    /// The JSON Schema of a proposal about one of this many inputs.
    pub fn schema(inputs: usize) -> Value {
        let classes = Vec::from_iter(contracts().iter().map(|contract| &contract.class));
        let decoding = json!({"type": "string", "enum": decoders::proposable()});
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

    /// Checks a proposal against the [schema](Self::schema), and reads it.
    pub fn from_json(document: Value) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
            Schema::built_in(&InvestigationSpec::schema(MOST_INPUTS_SHOWN).to_string())
        });
        SCHEMA.read(&document).map(Self)
    }

    /// The input that it points at, counted as the redacted view counts them.
    pub(super) fn input<'a>(&self, all: &'a [Candidate]) -> Option<&'a Candidate> {
        let mut shown = all
            .iter()
            .filter(|input| input.is_given_value() && !input.location.is_whole_path());
        shown.nth(self.0.input)
    }

    /// An alert of nothing but the decoded input, for policy to gate like any other. `None` if the
    /// input is not in the proposed encodings.
    pub(super) fn alert_of(&self, input: &Candidate) -> Option<Alert> {
        let mut decoded = input.text.clone().into_bytes();
        for decoding in &self.0.decodings {
            decoded = decoders::decode_as_proposed(decoding, &decoded)?;
        }
        let encoded =
            percent_encoding::percent_encode(&decoded, percent_encoding::NON_ALPHANUMERIC);
        let mut request = Request::default();
        request.query = Some(format!("q={encoded}"));
        let mut alert = Alert::default();
        alert.request = Some(request);
        alert.rule.class = Some(self.0.class.clone());
        Some(alert)
    }

    /// Restates the verdict on the decoded input as one on the original alert. A reproduction
    /// stands, with the original's parameter. Any other result says nothing of the alert.
    pub(super) fn conclude(
        &self,
        input: Option<&Candidate>,
        mut judgement: Judgement,
    ) -> Judgement {
        match (judgement.verdict, input, &mut judgement.evidence) {
            (Verdict::SandboxError | Verdict::PolicyRejected, ..) => return judgement,
            (Verdict::Reproduced, Some(input), Some(evidence)) => {
                evidence.parameter = redact(input.location.as_str());
                evidence.decoding = [self.0.decodings.as_slice(), &evidence.decoding].concat();
                if let Some(comparison) = &mut judgement.comparison {
                    comparison.parameter.clone_from(&evidence.parameter);
                }
            }
            _ => {
                judgement.verdict = Verdict::Inconclusive;
                judgement.reason = "proposal_not_reproduced".to_owned();
                judgement.summary = "The proposed reading of the input had no effect, \
                    which says nothing of the alert."
                    .to_owned();
                // The input may have been a secret.
                judgement.comparison = None;
                judgement.doubted_parameter = None;
            }
        }
        // The alert that was replayed held only the one input, so its missing parts mean nothing.
        judgement.missing.clear();
        judgement.only_concern = None;
        judgement
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::Engine;
    use sentinelsandbox_model::inputs::Inputs;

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
        let derived = spec.alert_of(spec.input(&Inputs::of(&alert).candidates)?)?;
        let inputs = Inputs::of(&derived);
        Some(spec.input(&inputs.candidates)?.text.clone())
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
