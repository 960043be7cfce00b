//! The one trial that an analyst sees beside a verdict, with no secret in it.

use sentinelsandbox_model::Comparison;
use sentinelsandbox_model::redaction::{MASK, may_be_quoted, redact};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::{Exhibit, Trial};

use crate::policy::Approved;

/// The redacted form of a trial. `None` if the trial points outside the plan or its class's contract.
pub fn of(approved: &Approved, trial: &Trial) -> Option<Comparison> {
    let contract = classes::contract(approved.class_at(trial.site)?)?;
    if !contract.contexts.contains(&trial.context) {
        return None;
    }
    let input = approved.candidate_at(trial.site)?;
    // A fixture escapes and cuts its input, after which no pattern could find a secret in it. So
    // the input is checked for secrets, and not what the fixture made of it.
    let is_quotable = may_be_quoted(input, &approved.candidates);
    Some(Comparison {
        parameter: redact(input.location.as_str()),
        context: trial.context.clone(),
        interpreter: trial.interpreter,
        vulnerable: shown(&trial.vulnerable, is_quotable),
        control: shown(&trial.control, is_quotable),
    })
}

fn shown(exhibit: &Exhibit, is_quotable: bool) -> Exhibit {
    if is_quotable {
        Exhibit {
            built: redact(&exhibit.built),
            result: redact(&exhibit.result),
        }
    } else {
        Exhibit {
            built: MASK.to_owned(),
            result: MASK.to_owned(),
        }
    }
}
