//! The one trial that an analyst sees beside a verdict, with no secret in it.

use sentinelsandbox_fixtures::contracts;
use sentinelsandbox_protocol::replay::{Exhibit, Interpreter, Trial};
use serde::{Deserialize, Serialize};

use crate::policy::Approved;
use crate::redaction::{MASK, may_be_quoted, redact};

/// What the vulnerable fixture and its control each made of one input. It is redacted, but still the request's
/// text: escape it, and keep it from a SIEM.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub parameter: String,
    pub context: String,
    pub interpreter: Interpreter,
    pub vulnerable: Exhibit,
    pub control: Exhibit,
}

impl Comparison {
    pub(crate) fn of(approved: &Approved, trial: &Trial) -> Option<Self> {
        let class = &approved.plan().turns.get(trial.site.turn)?.class;
        contracts().iter().find(|contract| {
            contract.class == *class && contract.contexts.contains(&trial.context)
        })?;
        let candidate = approved.candidate(trial.site.input)?;
        // A fixture escapes and cuts its input, after which no pattern could find a secret in it.
        let is_quotable = may_be_quoted(candidate, &approved.candidates);
        let show = |text: &str| {
            if is_quotable {
                redact(text)
            } else {
                MASK.to_owned()
            }
        };
        let shown = |exhibit: &Exhibit| Exhibit {
            built: show(&exhibit.built),
            result: show(&exhibit.result),
        };
        Some(Self {
            parameter: redact(&candidate.location),
            context: trial.context.clone(),
            interpreter: trial.interpreter,
            vulnerable: shown(&trial.vulnerable),
            control: shown(&trial.control),
        })
    }
}
