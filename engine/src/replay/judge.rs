//! The rules that turn a refusal or a sandbox's report into a verdict.

use sentinelsandbox_fixtures::RUNNER_VERSION;
use sentinelsandbox_model::inputs::{DEEPEST_WRAPPING, MOST_INPUTS, Overflow};
use sentinelsandbox_model::{Judgement, Location, Part, Verdict, Versions, build};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::{Doubt, ReplayFinding, Report};

use super::comparison;
use crate::policy::{Approved, Policy, PolicyRefusal, as_code};
use crate::sandbox::Isolation;

/// Makes judgements, each stamped with the versions of one policy and one sandbox.
pub struct Judge<'a> {
    pub policy: &'a Policy,
    pub isolation: &'a Isolation,
}

impl Judge<'_> {
    /// The verdict on an alert that policy did not let into a sandbox.
    pub fn refused(&self, refusal: &PolicyRefusal) -> Judgement {
        match refusal {
            PolicyRefusal::NoRequest => {
                let summary = "The alert holds no request to replay.";
                let mut judgement = self.inconclusive("no_request", None, summary);
                judgement.missing = Part::ALL.to_vec();
                judgement
            }
            PolicyRefusal::TooLarge => {
                let limit = self.policy.max_alert_bytes;
                let summary = format!("The request is over the limit of {limit} bytes.");
                self.rejected("too_large", None, &summary)
            }
            PolicyRefusal::Overflow(Overflow::TooMany) => {
                let summary = format!(
                    "The request has more than {MOST_INPUTS} names, values, decodings or levels, or decodes to too much."
                );
                self.rejected("too_many_inputs", None, &summary)
            }
            PolicyRefusal::Overflow(Overflow::TooDeep) => {
                let summary =
                    format!("An input is wrapped in more than {DEEPEST_WRAPPING} encodings.");
                self.rejected("too_deeply_encoded", None, &summary)
            }
            PolicyRefusal::Forbidden(class) => self.forbidden(class),
        }
    }

    /// The verdict on an alert that no sandbox gave a report on.
    pub fn failed(&self) -> Judgement {
        let summary = "The sandbox failed on every try, so nothing is known about the input.";
        self.judgement(Verdict::SandboxError, "sandbox_failed", None, summary)
    }

    /// The verdict that a sandbox's report leads to.
    pub fn replayed(&self, approved: &Approved, report: &Report) -> Judgement {
        let mut judgement = match self.reproduced(approved, &report.finding) {
            Some(judgement) => judgement,
            None => self.unreproduced(approved, report),
        };
        if let Some(trial) = &report.deciding_trial {
            comparison::add(&mut judgement, approved, trial);
        }
        judgement.missing.clone_from(&approved.missing);
        judgement.trials = report.trials;
        judgement.mirror = approved.route.as_ref().map(|route| route.mirror.clone());
        judgement.mirror_not_applied = approved.mirror_not_applied.map(str::to_owned);
        judgement
    }

    /// The verdict on an effect. `None` for any other finding.
    ///
    /// An input may have taken its sandbox over, so a report's own words are never repeated: it can
    /// only point into the plan and the contracts. An effect that points elsewhere is also `None`.
    fn reproduced(&self, approved: &Approved, finding: &ReplayFinding) -> Option<Judgement> {
        let ReplayFinding::Effect {
            position,
            context,
            interpreter,
            effect,
        } = finding
        else {
            return None;
        };
        let contract = classes::contract(approved.class_at(*position)?)?;
        if !contract.contexts.contains(context) || !contract.interpreters.contains(interpreter) {
            return None;
        }
        let effect_in_words = contract.effects.get(effect)?;
        let input = approved.candidate_at(*position)?;

        let mut summary = format!(
            "{}: the input {effect_in_words} on {} ({} context), and did nothing on the patched control",
            contract.title,
            interpreter.title(),
            context.replace('_', " ")
        );
        if interpreter.is_modelled() {
            summary += "; this effect is modelled, not executed";
        }
        summary.push('.');
        let class = Some(contract.class.as_str());
        let evidence = build::evidence(input, context, interpreter, effect, &contract.control);
        let mut judgement = self.judgement(Verdict::Reproduced, "effect_observed", class, &summary);
        judgement.evidence = Some(evidence);
        Some(judgement)
    }

    /// The verdict on any finding but a valid effect.
    fn unreproduced(&self, approved: &Approved, report: &Report) -> Judgement {
        let finding = &report.finding;
        if let Some(class) = &approved.unsupported
            && !full_image_would_run(class, finding)
        {
            return doubting(approved.location_of_sign.as_ref(), self.unsupported(class));
        }
        let likely_class = approved.likely_class.as_deref();
        let location_at = |position| approved.candidate_at(position).map(|input| &input.location);
        match finding {
            ReplayFinding::Effect { .. } | ReplayFinding::Crashed | ReplayFinding::Deferred(_) => {
                let summary = "A fixture crashed on this input.";
                self.inconclusive("fixture_crashed", likely_class, summary)
            }
            ReplayFinding::TimedOut => {
                let summary = "The replay did not finish before its deadline.";
                self.inconclusive("deadline_passed", likely_class, summary)
            }
            ReplayFinding::ControlFailed { position } => {
                let summary =
                    "A patched control misbehaved, so its fixture cannot be trusted here.";
                let class = approved.class_at(*position);
                doubting(
                    location_at(*position),
                    self.inconclusive("control_failed", class, summary),
                )
            }
            ReplayFinding::Withheld { position, doubt } => {
                let judgement = self.withheld(approved.class_at(*position), doubt);
                doubting(location_at(*position), judgement)
            }
            ReplayFinding::NoEffect => self.without_effect(approved, &report.harmless),
        }
    }

    /// The verdict when this class's fixture saw no effect, but could not clear an input.
    fn withheld(&self, class: Option<&str>, doubt: &Doubt) -> Judgement {
        match doubt {
            Doubt::Unsupported(language) => self.unsupported(&as_code(language)),
            Doubt::Needs(interpreter) => {
                let summary = format!(
                    "The input may need {}, which this sandbox lacks: \
                     run `sentinelsandbox images build --full` and use the docker backend.",
                    interpreter.title()
                );
                self.no_fixture("needs_full_image", class, &summary)
            }
            Doubt::Undecided => {
                let summary =
                    "The input is more than data to a fixture, which cannot tell what it would do.";
                self.inconclusive("fixture_undecided", class, summary)
            }
        }
    }

    /// The verdict when no input had an effect. Every reason not to clear the alert comes before
    /// the one way to clear it.
    fn without_effect(&self, approved: &Approved, harmless: &[usize]) -> Judgement {
        let likely_class = approved.likely_class.as_deref();
        if !approved.missing.is_empty() {
            let parts: Vec<_> = approved.missing.iter().map(|part| part.name()).collect();
            let summary = format!(
                "The logged parts had no effect, but these were missing, cut or redacted: {}.",
                parts.join(", ")
            );
            return self.inconclusive("request_incomplete", likely_class, &summary);
        }
        if let Some(input) = approved.candidates.iter().find(|input| input.is_sealed) {
            let summary =
                "Nothing had an effect, but an input holds packed data that could not be opened.";
            let judgement = self.inconclusive("input_unaccounted", likely_class, summary);
            return doubting(Some(&input.location), judgement);
        }
        // A forbidden class had no turn, so the input may be an attack of that class.
        if let Some(class) = self.policy.forbidden_classes.first() {
            return self.forbidden(class);
        }
        if let Some((why, input)) = approved.all_unaccounted(harmless).first() {
            let judgement = self.inconclusive("input_unaccounted", likely_class, why.summary());
            return doubting(input.map(|input| &input.location), judgement);
        }
        if likely_class.is_none() && !approved.is_label_settled {
            let summary = "Nothing had an effect, but neither the rule nor the input points to \
                a class that has a fixture.";
            return self.no_fixture("no_class_suspected", None, summary);
        }
        let summary = "No input had an effect on any fixture, and every control held.";
        self.judgement(Verdict::NotReproduced, "no_effect", likely_class, summary)
    }

    fn unsupported(&self, class: &str) -> Judgement {
        let name = class.replace('_', " ");
        let summary = if classes::contract(class).is_some() {
            format!("The alert shows signs of {name}, in a form that its fixture cannot judge.")
        } else {
            format!("The alert shows signs of {name}, which no fixture can run.")
        };
        self.no_fixture("unsupported_class", Some(class), &summary)
    }

    fn forbidden(&self, class: &str) -> Judgement {
        let summary = format!("Policy forbids replaying {class}.");
        self.rejected("class_forbidden", Some(class), &summary)
    }

    fn inconclusive(&self, reason: &str, class: Option<&str>, summary: &str) -> Judgement {
        self.judgement(Verdict::Inconclusive, reason, class, summary)
    }

    fn no_fixture(&self, reason: &str, class: Option<&str>, summary: &str) -> Judgement {
        self.judgement(Verdict::NoApprovedFixture, reason, class, summary)
    }

    fn rejected(&self, reason: &str, class: Option<&str>, summary: &str) -> Judgement {
        self.judgement(Verdict::PolicyRejected, reason, class, summary)
    }

    fn judgement(
        &self,
        verdict: Verdict,
        reason: &str,
        class: Option<&str>,
        summary: &str,
    ) -> Judgement {
        let mut versions = self.versions();
        if let Some(contract) = class.and_then(classes::contract) {
            versions.fixture = Some(format!("{}@{}", contract.class, contract.version));
        }
        let backend = self.isolation.backend;
        let mut judgement = build::judgement(verdict, reason, summary, versions, backend);
        judgement.class = class.map(str::to_owned);
        judgement
    }

    /// The versions that every verdict of this judge has, whatever its class.
    pub fn versions(&self) -> Versions {
        let image = self.isolation.image.clone();
        build::versions(self.policy.version(), RUNNER_VERSION, image)
    }
}

/// The judgement, with the place of the input that decided it, if one did.
fn doubting(location: Option<&Location>, mut judgement: Judgement) -> Judgement {
    if let Some(location) = location {
        build::doubt(&mut judgement, location);
    }
    judgement
}

/// Whether the sandbox lacked an interpreter that would run what a sign of this class points at.
/// Telling the analyst to build the full image is then more useful than naming the sign.
fn full_image_would_run(class: &str, finding: &ReplayFinding) -> bool {
    match finding {
        ReplayFinding::Withheld {
            doubt: Doubt::Needs(needed),
            ..
        } => {
            let may_run = classes::named(class).is_some_and(|class| class.runs_in_full_image);
            let contract = classes::contract(class);
            let is_its_own = contract.is_none_or(|contract| contract.interpreters.contains(needed));
            needed.outranks_signs() || may_run && is_its_own
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_protocol::replay::PlanPosition;
    use serde_json::json;

    use super::*;
    use crate::{Alert, InterpreterName};

    fn verdict(finding: ReplayFinding, query: &str, body: Option<&str>) -> Verdict {
        let request = json!({"path": "/", "query": query, "headers": [], "body": body});
        let alert =
            Alert::from_json(json!({"id": "a", "rule": {"class": "sqli"}, "request": request}))
                .unwrap();
        let policy = Policy::default();
        let isolation = Isolation::new("embedded", None);
        Judge {
            policy: &policy,
            isolation: &isolation,
        }
        .replayed(&policy.approve(&alert, false).unwrap(), &finding.into())
        .verdict
    }

    const POSITION: PlanPosition = PlanPosition { turn: 0, input: 0 };

    fn effect(effect: &str) -> ReplayFinding {
        ReplayFinding::Effect {
            position: POSITION,
            context: "quoted".to_owned(),
            interpreter: InterpreterName::new("sqlite"),
            effect: effect.to_owned(),
        }
    }

    #[test]
    fn only_no_effect_on_a_whole_request_without_signs_clears() {
        assert_eq!(
            verdict(ReplayFinding::NoEffect, "q=1", Some("")),
            Verdict::NotReproduced
        );
        assert_eq!(
            verdict(ReplayFinding::NoEffect, "q=1", None),
            Verdict::Inconclusive
        );
        assert_eq!(
            verdict(ReplayFinding::NoEffect, "q=*)(mail=*", Some("")),
            Verdict::NoApprovedFixture
        );
        assert_eq!(
            verdict(ReplayFinding::NoEffect, "q=a:b(\"c\").", Some("")),
            Verdict::Inconclusive
        );
        let undecided = ReplayFinding::Withheld {
            position: POSITION,
            doubt: Doubt::Undecided,
        };
        for finding in [
            ReplayFinding::Crashed,
            ReplayFinding::TimedOut,
            ReplayFinding::ControlFailed { position: POSITION },
            undecided,
        ] {
            assert_eq!(verdict(finding, "q=1", Some("")), Verdict::Inconclusive);
        }
    }

    #[test]
    fn a_missing_interpreter_is_named_before_a_sign_that_it_would_run() {
        let needs = |name| ReplayFinding::Withheld {
            position: POSITION,
            doubt: Doubt::Needs(InterpreterName::new(name)),
        };
        assert!(full_image_would_run("code_injection", &needs("php")));
        assert!(full_image_would_run("sql_statement", &needs("mariadb")));
        assert!(!full_image_would_run("code_injection", &needs("mariadb")));
    }

    #[test]
    fn reproduction_outranks_missing_parts_but_must_be_in_the_contract() {
        assert_eq!(
            verdict(effect("union"), "q=*)(mail=*", None),
            Verdict::Reproduced
        );
        assert_eq!(
            verdict(effect("<b>made up</b>"), "q=1", Some("")),
            Verdict::Inconclusive
        );
    }
}
