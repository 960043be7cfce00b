//! One trial in full, for an analyst who may see the raw request.

use sentinelsandbox_protocol::replay::{Exhibit, Trial};
use sentinelsandbox_protocol::{InterpreterName, released};
use serde::Serialize;

use crate::policy::Approved;

const MOST_BYTES_SHOWN: usize = 1000;

/// One input in one context, with what the vulnerable fixture and the control made of it.
///
/// It holds raw request text.
#[derive(Serialize)]
#[non_exhaustive]
#[expect(deprecated, reason = "a released field holds the released enum")]
pub struct Explanation {
    /// The class whose fixture ran the input.
    pub class: String,
    /// Where the input stands in the request, such as `query.id`.
    pub parameter: String,
    /// The input's first exact bytes, if its text does not hold them. Any that is not printable
    /// ASCII is escaped, as in `\xac`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_bytes: Option<String>,
    /// Where the fixture put the input: one of its contract's contexts.
    pub context: String,
    /// The program that read it, or a stand-in if the enum has no variant for it.
    #[deprecated = "use `interpreter_name`"]
    #[serde(skip)]
    pub interpreter: released::Interpreter,
    /// The program that read it.
    #[serde(rename = "interpreter")]
    pub interpreter_name: InterpreterName,
    /// The run on the vulnerable fixture.
    pub vulnerable: Exhibit,
    /// The run on the patched control.
    pub control: Exhibit,
}

impl Explanation {
    /// Those of a report's trials that point into the plan.
    pub(super) fn of_all(approved: &Approved, trials: Vec<Trial>) -> Vec<Self> {
        let explained = |trial| Self::of(approved, trial);
        trials.into_iter().filter_map(explained).collect()
    }

    #[expect(deprecated, reason = "this fills the released field")]
    fn of(approved: &Approved, trial: Trial) -> Option<Self> {
        let input = approved.plan().inputs.get(trial.position.input)?;
        Some(Self {
            class: approved.class_at(trial.position)?.to_owned(),
            parameter: approved.candidate_at(trial.position)?.location.to_string(),
            input_bytes: input.bytes.as_deref().map(escaped),
            context: trial.context,
            interpreter: released::Interpreter::standing_for(&trial.interpreter),
            interpreter_name: trial.interpreter,
            vulnerable: trial.vulnerable,
            control: trial.control,
        })
    }
}

fn escaped(bytes: &[u8]) -> String {
    if bytes.len() > MOST_BYTES_SHOWN {
        format!("{}…", bytes[..MOST_BYTES_SHOWN].escape_ascii())
    } else {
        bytes.escape_ascii().to_string()
    }
}
