//! Constructors for a judgement and its parts, which only the engine should make.

use sentinelsandbox_protocol::replay::{Exhibit, Trial};
use sentinelsandbox_protocol::{InterpreterName, released};

use super::basis::Basis;
use super::code::Verdict;
use super::judgement::{Evidence, Judgement, LIMITATION, NamedComparison, Versions};
use super::twin::{TwinAnswer, TwinEvidence, TwinResult};
use crate::inputs::Candidate;
use crate::location::Location;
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
        later_interpreter: None,
        missing: Vec::new(),
        doubted_parameter: None,
        other_parameters: Vec::new(),
        only_concern: None,
        trials: 0,
        mirror: None,
        mirror_not_applied: None,
        versions,
        isolation: backend.to_owned(),
        limitation: LIMITATION.to_owned(),
        twin: None,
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
#[expect(deprecated, reason = "this fills the released field")]
pub fn evidence(
    input: &Candidate,
    context: &str,
    interpreter: &InterpreterName,
    effect: &str,
    control: &str,
) -> Evidence {
    Evidence {
        parameter: redact(input.location.as_str()),
        input: redact(&input.text),
        decoding: input.decodings.iter().map(ToString::to_string).collect(),
        context: context.to_owned(),
        interpreter: released::Interpreter::standing_for(interpreter),
        later_interpreter: released::Interpreter::lacking(interpreter.clone()),
        effect: effect.to_owned(),
        basis: Some(Basis::of(interpreter)),
        control: control.to_owned(),
    }
}

/// Notes where the input stands that kept an alert from being cleared. The place is redacted here.
pub fn doubt(judgement: &mut Judgement, location: &Location) {
    judgement.doubted_parameter = Some(redact(location.as_str()));
}

/// Gives a judgement the comparison of this trial. `shown` makes each exhibit fit to show.
pub fn compare(
    judgement: &mut Judgement,
    input: &Candidate,
    trial: &Trial,
    shown: impl Fn(&Exhibit) -> Exhibit,
) {
    judgement.set_comparison(NamedComparison {
        parameter: redact(input.location.as_str()),
        context: trial.context.clone(),
        interpreter: trial.interpreter.clone(),
        vulnerable: shown(&trial.vulnerable),
        control: shown(&trial.control),
    });
}

/// A twin's answer with no status and no evidence.
pub fn twin_answer(
    name: &str,
    image: &str,
    result: TwinResult,
    reason: &str,
    summary: String,
) -> TwinAnswer {
    TwinAnswer::new(name, image, result, reason, summary)
}

/// The evidence of an effect on a twin, with no control. The parameter is redacted here.
pub fn twin_evidence(class: &str, parameter: &str, observed: String) -> TwinEvidence {
    TwinEvidence {
        class: class.to_owned(),
        parameter: redact(parameter),
        observed,
        control: None,
    }
}
