//! The verdicts, and the rules that lead to each for an alert.

use sentinelsandbox_fixtures::contracts;
use sentinelsandbox_protocol::replay::{Doubt, Finding, Interpreter, Report, Site};
use serde::{Deserialize, Serialize};

use crate::alert::Part;
use crate::comparison::Comparison;
use crate::inputs::{DEEPEST_WRAPPING, MOST_INPUTS, Overflow};
use crate::policy::{Approved, Policy, Refusal};
use crate::redaction::redact;
use crate::sandbox::Isolation;

/// A [`Judgement`], as JSON Schema.
pub const VERDICT_SCHEMA: &str = include_str!("verdict.schema.json");

/// Goes with every verdict. No setting changes it.
pub const LIMITATION: &str = "Synthetic reproduction is triage evidence, not proof about production. The input ran against \
    deliberately vulnerable fixtures and never against your application, which may be safe from an input that acted here, \
    or vulnerable in a way that no fixture models.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verdict {
    #[serde(rename = "SYNTHETIC_REPRODUCTION_SUCCESSFUL")]
    Reproduced,
    #[serde(rename = "NOT_REPRODUCED_IN_FIXTURE")]
    NotReproduced,
    #[serde(rename = "NO_APPROVED_FIXTURE")]
    NoApprovedFixture,
    #[serde(rename = "INCONCLUSIVE")]
    Inconclusive,
    #[serde(rename = "POLICY_REJECTED")]
    PolicyRejected,
    #[serde(rename = "SANDBOX_ERROR")]
    SandboxError,
    #[serde(rename = "FILE_FINDINGS")]
    FileFindings,
    #[serde(rename = "FILE_NO_FINDINGS")]
    FileNoFindings,
}

impl Verdict {
    pub const ALL: [Self; 8] = [
        Self::Reproduced,
        Self::NotReproduced,
        Self::NoApprovedFixture,
        Self::Inconclusive,
        Self::PolicyRejected,
        Self::SandboxError,
        Self::FileFindings,
        Self::FileNoFindings,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::Reproduced => "SYNTHETIC_REPRODUCTION_SUCCESSFUL",
            Self::NotReproduced => "NOT_REPRODUCED_IN_FIXTURE",
            Self::NoApprovedFixture => "NO_APPROVED_FIXTURE",
            Self::Inconclusive => "INCONCLUSIVE",
            Self::PolicyRejected => "POLICY_REJECTED",
            Self::SandboxError => "SANDBOX_ERROR",
            Self::FileFindings => "FILE_FINDINGS",
            Self::FileNoFindings => "FILE_NO_FINDINGS",
        }
    }
}

/// A verdict with its grounds. Only `comparison` and the evidence's `parameter` and `input` come from the request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    /// A stable code.
    pub reason: String,
    /// The class that acted, or else the one suspected.
    pub class: Option<String>,
    /// One plain sentence.
    pub summary: String,
    pub evidence: Option<Evidence>,
    /// The trial that decided it, or else one on the input that the WAF most likely flagged.
    #[serde(default)]
    pub comparison: Option<Comparison>,
    /// Parts of the request that would have to be whole to clear it, and are not.
    pub missing: Vec<Part>,
    /// How many times an input ran on a fixture and on its control.
    pub trials: u32,
    /// The mirror that described the route.
    pub mirror: Option<String>,
    pub versions: Versions,
    pub isolation: String,
    pub limitation: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    pub parameter: String,
    /// The input that acted, redacted.
    pub input: String,
    pub decoding: Vec<String>,
    pub context: String,
    pub interpreter: Interpreter,
    pub effect: String,
    /// How the control differed. It showed no effect.
    pub control: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Versions {
    /// The contract of the verdict's class, as `class@version`.
    pub fixture: Option<String>,
    pub policy: String,
    pub runner: String,
    pub image: Option<String>,
}

/// Makes judgements that carry one policy's and one sandbox's particulars.
pub(crate) struct Judge<'a> {
    pub policy: &'a Policy,
    pub isolation: &'a Isolation,
}

impl Judge<'_> {
    pub fn refused(&self, refusal: &Refusal) -> Judgement {
        let rejected =
            |reason, summary: &str| self.judgement(Verdict::PolicyRejected, reason, None, summary);
        match refusal {
            Refusal::NoRequest => Judgement {
                missing: Part::ALL.to_vec(),
                ..self.judgement(
                    Verdict::Inconclusive,
                    "no_request",
                    None,
                    "The alert holds no request to replay.",
                )
            },
            Refusal::TooLarge => rejected(
                "too_large",
                &format!(
                    "The request is over the limit of {} bytes.",
                    self.policy.max_alert_bytes
                ),
            ),
            Refusal::Overflow(Overflow::TooMany) => rejected(
                "too_many_inputs",
                &format!("The request has more than {MOST_INPUTS} names, values and decodings."),
            ),
            Refusal::Overflow(Overflow::TooDeep) => rejected(
                "too_deeply_encoded",
                &format!("An input is wrapped in more than {DEEPEST_WRAPPING} encodings."),
            ),
            Refusal::Forbidden(class) => self.forbidden(class),
        }
    }

    pub fn failed(&self) -> Judgement {
        self.judgement(
            Verdict::SandboxError,
            "sandbox_failed",
            None,
            "The sandbox failed on every try, so nothing is known about the input.",
        )
    }

    pub fn replayed(&self, approved: &Approved, report: &Report) -> Judgement {
        let judgement = self
            .reproduced(approved, &report.finding)
            .unwrap_or_else(|| self.unreproduced(approved, &report.finding));
        Judgement {
            comparison: report
                .telling
                .as_ref()
                .and_then(|trial| Comparison::of(approved, trial)),
            missing: approved.missing.clone(),
            trials: report.trials,
            mirror: approved.mirror.clone(),
            ..judgement
        }
    }

    /// A report is not trusted for words: it can only point into the plan and the contracts.
    fn reproduced(&self, approved: &Approved, finding: &Finding) -> Option<Judgement> {
        let Finding::Effect {
            site,
            context,
            interpreter,
            effect,
        } = finding
        else {
            return None;
        };
        let contract = contracts()
            .iter()
            .find(|contract| Some(contract.class.as_str()) == class_at(approved, site))?;
        let words = contract
            .effects
            .get(effect)
            .filter(|_| contract.contexts.contains(context))?;
        let candidate = approved.candidate(site.input)?;
        let summary = format!(
            "{}: the input {words} on {} ({} context), and did nothing on the patched control.",
            contract.title,
            interpreter.title(),
            context.replace('_', " ")
        );
        let evidence = Evidence {
            parameter: redact(&candidate.location),
            input: redact(&candidate.text),
            decoding: candidate
                .decodings
                .iter()
                .map(|step| (*step).to_owned())
                .collect(),
            context: context.clone(),
            interpreter: *interpreter,
            effect: effect.clone(),
            control: contract.control.clone(),
        };
        Some(Judgement {
            evidence: Some(evidence),
            ..self.judgement(
                Verdict::Reproduced,
                "effect_observed",
                Some(&contract.class),
                &summary,
            )
        })
    }

    /// Every way not to clear an alert comes before the one way to clear it.
    fn unreproduced(&self, approved: &Approved, finding: &Finding) -> Judgement {
        let likely = approved.likely_class.as_deref();
        let inconclusive = |reason, class, summary: &str| {
            self.judgement(Verdict::Inconclusive, reason, class, summary)
        };
        let unsupported = |class: &str| {
            let summary = format!(
                "The alert shows signs of {}, which no fixture can run.",
                class.replace('_', " ")
            );
            self.judgement(
                Verdict::NoApprovedFixture,
                "unsupported_class",
                Some(class),
                &summary,
            )
        };
        // Where the full image would run what a sign points at, its remedy is the more useful thing to say.
        let has_remedy = |class: &str| match finding {
            Finding::Withheld {
                doubt: Doubt::Needs(needed),
                ..
            } => *needed == Interpreter::Php || class == "sql_statement",
            _ => false,
        };
        if let Some(class) = approved
            .unsupported
            .as_ref()
            .filter(|class| !has_remedy(class))
        {
            return unsupported(class);
        }
        match finding {
            Finding::Effect { .. } | Finding::Crashed | Finding::Deferred(_) => {
                inconclusive("fixture_crashed", likely, "A fixture crashed on this input.")
            }
            Finding::TimedOut => {
                inconclusive("deadline_passed", likely, "The replay did not finish before its deadline.")
            }
            Finding::ControlFailed { site } => inconclusive(
                "control_failed",
                class_at(approved, site),
                "A patched control misbehaved, so its fixture cannot be trusted here.",
            ),
            Finding::Withheld { doubt: Doubt::Unsupported(class), .. } => unsupported(&crate::policy::as_code(class)),
            Finding::Withheld { site, doubt: Doubt::Needs(interpreter) } => {
                let summary = format!(
                    "The input may need {}, which this sandbox lacks: run `sentinelsandbox images build --full` and use the docker backend.",
                    interpreter.title()
                );
                self.judgement(Verdict::NoApprovedFixture, "needs_full_image", class_at(approved, site), &summary)
            }
            Finding::Withheld { site, doubt: Doubt::Undecided } => inconclusive(
                "fixture_undecided",
                class_at(approved, site),
                "The input is more than data to a fixture, which cannot tell what it would do.",
            ),
            Finding::NoEffect if !approved.missing.is_empty() => {
                let parts: Vec<_> = approved.missing.iter().map(|part| part.name()).collect();
                let summary = format!(
                    "The logged parts had no effect, but these were missing, cut or redacted: {}.",
                    parts.join(", ")
                );
                inconclusive("request_incomplete", likely, &summary)
            }
            Finding::NoEffect => match (self.policy.forbidden_classes.first(), likely) {
                (Some(class), _) => self.forbidden(class),
                (None, None) => self.judgement(
                    Verdict::NoApprovedFixture,
                    "no_class_suspected",
                    None,
                    "Nothing had an effect, but neither the rule nor the input points to a class that has a fixture.",
                ),
                (None, class) => self.judgement(
                    Verdict::NotReproduced,
                    "no_effect",
                    class,
                    "No input had an effect on any fixture, and every control held.",
                ),
            },
        }
    }

    fn forbidden(&self, class: &str) -> Judgement {
        self.judgement(
            Verdict::PolicyRejected,
            "class_forbidden",
            Some(class),
            &format!("Policy forbids replaying {class}."),
        )
    }

    fn judgement(
        &self,
        verdict: Verdict,
        reason: &str,
        class: Option<&str>,
        summary: &str,
    ) -> Judgement {
        Judgement {
            verdict,
            reason: reason.to_owned(),
            class: class.map(str::to_owned),
            summary: summary.to_owned(),
            evidence: None,
            comparison: None,
            missing: Vec::new(),
            trials: 0,
            mirror: None,
            versions: self.versions(class),
            isolation: self.isolation.backend.to_owned(),
            limitation: LIMITATION.to_owned(),
        }
    }

    pub fn versions(&self, class: Option<&str>) -> Versions {
        let contract = contracts()
            .iter()
            .find(|contract| Some(contract.class.as_str()) == class);
        Versions {
            fixture: contract.map(|contract| format!("{}@{}", contract.class, contract.version)),
            policy: self.policy.version(),
            runner: sentinelsandbox_fixtures::RUNNER_VERSION.to_owned(),
            image: self.isolation.image.clone(),
        }
    }
}

fn class_at<'a>(approved: &'a Approved, site: &Site) -> Option<&'a str> {
    approved
        .plan()
        .turns
        .get(site.turn)
        .map(|turn| turn.class.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Alert;

    fn verdict(finding: Finding, query: &str, body: Option<&str>) -> Verdict {
        let request = json!({"path": "/", "query": query, "headers": [], "body": body});
        let alert =
            Alert::from_json(json!({"id": "a", "rule": {"class": "sqli"}, "request": request}))
                .unwrap();
        let policy = Policy::default();
        let isolation = Isolation {
            backend: "embedded",
            image: None,
            installed: Vec::new(),
        };
        Judge {
            policy: &policy,
            isolation: &isolation,
        }
        .replayed(&policy.approve(&alert, false).unwrap(), &finding.into())
        .verdict
    }

    const SITE: Site = Site { turn: 0, input: 0 };

    fn effect(effect: &str) -> Finding {
        Finding::Effect {
            site: SITE,
            context: "quoted".to_owned(),
            interpreter: Interpreter::Sqlite,
            effect: effect.to_owned(),
        }
    }

    #[test]
    fn only_no_effect_on_a_whole_request_without_signs_clears() {
        assert_eq!(
            verdict(Finding::NoEffect, "q=1", Some("")),
            Verdict::NotReproduced
        );
        assert_eq!(
            verdict(Finding::NoEffect, "q=1", None),
            Verdict::Inconclusive
        );
        assert_eq!(
            verdict(Finding::NoEffect, "q={{7*7}}", Some("")),
            Verdict::NoApprovedFixture
        );
        let undecided = Finding::Withheld {
            site: SITE,
            doubt: Doubt::Undecided,
        };
        for finding in [
            Finding::Crashed,
            Finding::TimedOut,
            Finding::ControlFailed { site: SITE },
            undecided,
        ] {
            assert_eq!(verdict(finding, "q=1", Some("")), Verdict::Inconclusive);
        }
    }

    #[test]
    fn reproduction_outranks_missing_parts_but_must_be_in_the_contract() {
        assert_eq!(
            verdict(effect("union"), "q={{7*7}}", None),
            Verdict::Reproduced
        );
        assert_eq!(
            verdict(effect("<b>made up</b>"), "q=1", Some("")),
            Verdict::Inconclusive
        );
    }

    #[test]
    fn a_verdict_is_written_as_its_code() {
        assert!(
            Verdict::ALL
                .iter()
                .all(|verdict| json!(verdict) == verdict.code())
        );
    }
}
