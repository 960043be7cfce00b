//! Constructors for a judgement and its parts, which only the engine should make.

use sentinelsandbox_protocol::replay::Interpreter;

use super::code::Verdict;
use super::judgement::{Evidence, Judgement, LIMITATION, Versions};
use crate::inputs::Candidate;
use crate::redaction::redact;

/// A judgement with no class, evidence or trials, and with the limitation of an alert's replay.
pub fn judgement(
    verdict: Verdict,
    reason: &str,
    summary: &str,
    versions: Versions,
    backend: &str,
) -> Judgement {
    Judgement {
        verdict,
        reason: reason.to_owned(),
        class: None,
        summary: summary.to_owned(),
        evidence: None,
        comparison: None,
        missing: Vec::new(),
        trials: 0,
        mirror: None,
        versions,
        isolation: backend.to_owned(),
        limitation: LIMITATION.to_owned(),
    }
}

/// Versions that name no fixture.
pub fn versions(policy: String, runner: &str, image: Option<String>) -> Versions {
    Versions {
        fixture: None,
        policy,
        runner: runner.to_owned(),
        image,
    }
}

/// The evidence that an input had an effect. What comes from the request is redacted here.
pub fn evidence(
    input: &Candidate,
    context: &str,
    interpreter: Interpreter,
    effect: &str,
    control: &str,
) -> Evidence {
    Evidence {
        parameter: redact(input.location.as_str()),
        input: redact(&input.text),
        decoding: input.decodings.iter().map(ToString::to_string).collect(),
        context: context.to_owned(),
        interpreter,
        effect: effect.to_owned(),
        control: control.to_owned(),
    }
}
