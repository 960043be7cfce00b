//! The one trial that an analyst sees beside a verdict, with no secret in it.

use sentinelsandbox_model::redaction::{MASK, may_be_quoted, redact};
use sentinelsandbox_model::{Judgement, build};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::{Exhibit, Trial};

use crate::policy::Approved;

/// Shows a trial in the judgement, redacted, unless it points outside the plan or its class's contract.
pub fn add(judgement: &mut Judgement, approved: &Approved, trial: &Trial) {
    let contract = approved
        .class_at(trial.position)
        .and_then(classes::contract);
    let (Some(contract), Some(input)) = (contract, approved.candidate_at(trial.position)) else {
        return;
    };
    if !contract.contexts.contains(&trial.context)
        || !contract.interpreters.contains(&trial.interpreter)
    {
        return;
    }
    // A fixture escapes and cuts its input, after which no pattern could find a secret in it. So
    // the input is checked for secrets, and not what the fixture made of it.
    let is_quotable = may_be_quoted(input, &approved.candidates);
    build::compare(judgement, input, trial, |exhibit| {
        shown(exhibit, is_quotable)
    });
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
