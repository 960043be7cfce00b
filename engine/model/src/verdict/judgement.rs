//! A verdict with its grounds, as the API, the command line and a SIEM are given it.

#![expect(deprecated, reason = "the released fields hold the released enum")]

use sentinelsandbox_protocol::InterpreterName;
use sentinelsandbox_protocol::released::Interpreter;
use sentinelsandbox_protocol::replay::Exhibit;
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::code::Verdict;
use super::concern::Concern;
use super::twin::TwinAnswer;
use crate::alert::Part;

/// A [`Judgement`], as JSON Schema.
pub const VERDICT_SCHEMA: &str = include_str!("schema.json");

/// The caution that goes with every verdict on an alert. No setting changes it.
pub const LIMITATION: &str = "Synthetic reproduction is triage evidence, not proof about production. The input ran against \
    deliberately vulnerable fixtures and never against your application, which may be safe from an input that acted here, \
    or vulnerable in a way that no fixture models.";

/// A verdict with its grounds.
///
/// Only `comparison`, `doubted_parameter`, `other_parameters`, the evidence's `parameter` and `input`, and
/// the twin's evidence come from the request.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// What became of the alert or the file.
    pub verdict: Verdict,
    /// Why, as a stable code such as `effect_observed`.
    pub reason: String,
    /// The class that acted, or else the one suspected.
    pub class: Option<String>,
    /// Why, in one plain sentence.
    pub summary: String,
    /// What a reproduction rests on. Other verdicts have none.
    pub evidence: Option<Evidence>,
    /// The trial that decided it, or else one on the input that the WAF most likely flagged.
    /// [`named_comparison`](Self::named_comparison) gives it with its interpreter's name.
    pub comparison: Option<Comparison>,
    /// The comparison's interpreter, if its own field cannot hold it.
    pub(super) later_interpreter: Option<InterpreterName>,
    /// Parts of the request that would have to be whole to clear it, and are not.
    pub missing: Vec<Part>,
    /// Where the input stands that kept the alert from being cleared, if one did. It is redacted.
    pub doubted_parameter: Option<String>,
    /// Where other inputs act or are in doubt, if those were looked for. Each is redacted, and
    /// [`UNKNOWN_PARAMETERS`](Self::UNKNOWN_PARAMETERS) says that there may be more.
    pub other_parameters: Vec<String>,
    /// The one concern that is left, if it is of a kind that lowers the [priority](crate::Priority).
    pub only_concern: Option<Concern>,
    /// How many times an input ran on a fixture and on its control.
    pub trials: u32,
    /// The mirror that described the route, as `name@digest`.
    pub mirror: Option<String>,
    /// Why no mirror applied, if one describes the request's host. It holds no request text.
    pub mirror_not_applied: Option<String>,
    /// The versions of all that decided it.
    pub versions: Versions,
    /// The name of the backend that confined the work.
    pub isolation: String,
    /// What the verdict does not prove.
    pub limitation: String,
    /// What the request did on a twin, if one was asked. It changes the priority, never the verdict.
    pub twin: Option<TwinAnswer>,
}

impl Judgement {
    /// In `other_parameters`, it stands for the inputs that no replay got to.
    pub const UNKNOWN_PARAMETERS: &str = "*";

    /// The comparison with its interpreter's name, as JSON gives it.
    pub fn named_comparison(&self) -> Option<NamedComparison> {
        let comparison = self.comparison.clone()?;
        let interpreter = match &self.later_interpreter {
            Some(name) => name,
            None => comparison.interpreter.name(),
        };
        Some(NamedComparison {
            parameter: comparison.parameter,
            context: comparison.context,
            interpreter: interpreter.clone(),
            vulnerable: comparison.vulnerable,
            control: comparison.control,
        })
    }

    pub(super) fn set_comparison(&mut self, named: NamedComparison) {
        self.comparison = Some(Comparison {
            parameter: named.parameter,
            context: named.context,
            interpreter: Interpreter::standing_for(&named.interpreter),
            vulnerable: named.vulnerable,
            control: named.control,
        });
        self.later_interpreter = Interpreter::lacking(named.interpreter);
    }
}

/// The input that had an effect, and what the effect was.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Evidence {
    /// Where the input stands in the request, such as `query.id`. It is redacted.
    pub parameter: String,
    /// The input that acted, redacted.
    pub input: String,
    /// The encodings and containers that were undone to reach it, outermost first.
    pub decoding: Vec<String>,
    /// Where the fixture put the input: one of its contract's contexts.
    pub context: String,
    /// The program that gave the input its meaning, or a stand-in if the enum has no variant for it.
    #[deprecated = "use `interpreter_name`"]
    pub interpreter: Interpreter,
    /// That program, if the field above cannot hold it.
    pub(super) later_interpreter: Option<InterpreterName>,
    /// The code of one of the contract's effects.
    pub effect: String,
    /// How the effect is known. A verdict that release 0.1.0 stored does not say.
    pub basis: Option<Basis>,
    /// How the control differed. It showed no effect.
    pub control: String,
}

impl Evidence {
    /// The program that gave the input its meaning.
    pub fn interpreter_name(&self) -> &InterpreterName {
        match &self.later_interpreter {
            Some(name) => name,
            None => self.interpreter.name(),
        }
    }
}

/// What the vulnerable fixture and its control each made of one input.
///
/// It is redacted, but is still the request's text: escape it, and keep it from a SIEM.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Where the input stands in the request, such as `query.id`.
    pub parameter: String,
    /// Where the fixture put the input: one of its contract's contexts.
    pub context: String,
    /// The program that read it, or a stand-in if the enum has no variant for it.
    #[deprecated = "use `Judgement::named_comparison`"]
    pub interpreter: Interpreter,
    /// The run on the vulnerable fixture.
    pub vulnerable: Exhibit,
    /// The run on the patched control.
    pub control: Exhibit,
}

/// A [`Comparison`] that can name any interpreter. It needs the same care.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedComparison {
    /// Where the input stands in the request, such as `query.id`.
    pub parameter: String,
    /// Where the fixture put the input: one of its contract's contexts.
    pub context: String,
    /// The program that read it.
    pub interpreter: InterpreterName,
    /// The run on the vulnerable fixture.
    pub vulnerable: Exhibit,
    /// The run on the patched control.
    pub control: Exhibit,
}

/// The versions of all that decides a verdict. With the same ones, an alert gets the same verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Versions {
    /// The contract of the verdict's class, as `class@version`.
    pub fixture: Option<String>,
    /// The revision of the policy's rules and a digest of its settings.
    pub policy: String,
    /// The release and a fingerprint of the code that ran in the sandbox.
    pub runner: String,
    /// The container image, if the backend uses one.
    pub image: Option<String>,
}
