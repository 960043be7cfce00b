//! The one trial that an analyst sees beside a verdict, with no secret in it.

use sentinelsandbox_fixtures::contracts;
use sentinelsandbox_model::Comparison;
use sentinelsandbox_model::redaction::{MASK, may_be_quoted, redact};
use sentinelsandbox_protocol::replay::{Exhibit, Trial};

use crate::policy::Approved;

pub fn of(approved: &Approved, trial: &Trial) -> Option<Comparison> {
    let class = &approved.plan().turns.get(trial.site.turn)?.class;
    contracts()
        .iter()
        .find(|contract| contract.class == *class && contract.contexts.contains(&trial.context))?;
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
    Some(Comparison {
        parameter: redact(candidate.location.as_str()),
        context: trial.context.clone(),
        interpreter: trial.interpreter,
        vulnerable: shown(&trial.vulnerable),
        control: shown(&trial.control),
    })
}
