//! The JSON of a judgement, in which an interpreter is its name.
//!
//! A judgement's released fields hold an enum that has no variant for a later interpreter. So it is
//! written and read through the types here, which differ from it only in holding the name.

#![expect(deprecated, reason = "this fills the released fields")]

use sentinelsandbox_protocol::InterpreterName;
use sentinelsandbox_protocol::released::Interpreter;
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::code::Verdict;
use super::concern::Concern;
use super::judgement::{Evidence, Judgement, NamedComparison, Versions};
use super::twin::TwinAnswer;
use crate::alert::Part;

#[derive(Serialize, Deserialize)]
struct JudgementJson {
    verdict: Verdict,
    reason: String,
    class: Option<String>,
    summary: String,
    evidence: Option<Evidence>,
    #[serde(default)]
    comparison: Option<NamedComparison>,
    missing: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    doubted_parameter: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_parameters: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only_concern: Option<Concern>,
    trials: u32,
    mirror: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mirror_not_applied: Option<String>,
    versions: Versions,
    isolation: String,
    limitation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    twin: Option<TwinAnswer>,
}

impl Serialize for Judgement {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = JudgementJson {
            verdict: self.verdict,
            reason: self.reason.clone(),
            class: self.class.clone(),
            summary: self.summary.clone(),
            evidence: self.evidence.clone(),
            comparison: self.named_comparison(),
            missing: self.missing.clone(),
            doubted_parameter: self.doubted_parameter.clone(),
            other_parameters: self.other_parameters.clone(),
            only_concern: self.only_concern,
            trials: self.trials,
            mirror: self.mirror.clone(),
            mirror_not_applied: self.mirror_not_applied.clone(),
            versions: self.versions.clone(),
            isolation: self.isolation.clone(),
            limitation: self.limitation.clone(),
            twin: self.twin.clone(),
        };
        json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Judgement {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = JudgementJson::deserialize(deserializer)?;
        let mut judgement = Self {
            verdict: json.verdict,
            reason: json.reason,
            class: json.class,
            summary: json.summary,
            evidence: json.evidence,
            comparison: None,
            later_interpreter: None,
            missing: json.missing,
            doubted_parameter: json.doubted_parameter,
            other_parameters: json.other_parameters,
            only_concern: json.only_concern,
            trials: json.trials,
            mirror: json.mirror,
            mirror_not_applied: json.mirror_not_applied,
            versions: json.versions,
            isolation: json.isolation,
            limitation: json.limitation,
            twin: json.twin,
        };
        if let Some(comparison) = json.comparison {
            judgement.set_comparison(comparison);
        }
        Ok(judgement)
    }
}

#[derive(Serialize, Deserialize)]
struct EvidenceJson {
    parameter: String,
    input: String,
    decoding: Vec<String>,
    context: String,
    interpreter: InterpreterName,
    effect: String,
    /// Left out where it is not known, so that a stored verdict keeps its digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    basis: Option<Basis>,
    control: String,
}

impl Serialize for Evidence {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = EvidenceJson {
            parameter: self.parameter.clone(),
            input: self.input.clone(),
            decoding: self.decoding.clone(),
            context: self.context.clone(),
            interpreter: self.interpreter_name().clone(),
            effect: self.effect.clone(),
            basis: self.basis,
            control: self.control.clone(),
        };
        json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Evidence {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = EvidenceJson::deserialize(deserializer)?;
        Ok(Self {
            parameter: json.parameter,
            input: json.input,
            decoding: json.decoding,
            context: json.context,
            interpreter: Interpreter::standing_for(&json.interpreter),
            later_interpreter: Interpreter::lacking(json.interpreter),
            effect: json.effect,
            basis: json.basis,
            control: json.control,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(interpreter: &str) -> Value {
        let exhibit = json!({"built": "b", "result": "r"});
        json!({
            "verdict": "SYNTHETIC_REPRODUCTION_SUCCESSFUL", "reason": "r", "class": "c", "summary": "s",
            "evidence": {
                "parameter": "p", "input": "i", "decoding": [], "context": "c",
                "interpreter": interpreter, "effect": "e", "control": "c",
            },
            "comparison": {
                "parameter": "p", "context": "c", "interpreter": interpreter,
                "vulnerable": exhibit, "control": exhibit,
            },
            "missing": [], "trials": 1, "mirror": null,
            "versions": {"fixture": null, "policy": "p", "runner": "r", "image": null},
            "isolation": "i", "limitation": "l",
        })
    }

    #[test]
    fn any_interpreter_s_name_is_read_and_written_again() {
        for name in ["postgres", "cobol"] {
            let judgement: Judgement = serde_json::from_value(stored(name)).unwrap();
            assert_eq!(json!(judgement), stored(name));
            assert_eq!(
                judgement.evidence.unwrap().interpreter_name().as_str(),
                name
            );
        }
    }

    #[test]
    fn a_basis_is_read_and_written_again() {
        let mut written = stored("shell");
        written["evidence"]["basis"] = json!("modelled");
        let judgement: Judgement = serde_json::from_value(written.clone()).unwrap();
        assert_eq!(json!(judgement), written);
        assert_eq!(judgement.evidence.unwrap().basis, Some(Basis::Modelled));
    }

    #[test]
    fn a_change_to_a_released_field_is_written() {
        let mut judgement: Judgement = serde_json::from_value(stored("postgres")).unwrap();
        let evidence = judgement.evidence.as_mut().unwrap();
        assert_eq!(evidence.interpreter, Interpreter::Postgres);
        evidence.interpreter = Interpreter::Php;
        judgement.comparison = None;
        let written = json!(judgement);
        assert_eq!(written["evidence"]["interpreter"], "php");
        assert_eq!(written["comparison"], Value::Null);
    }
}
