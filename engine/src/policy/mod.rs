//! The gate between an alert and a sandbox. Only it can make a plan.

mod showcase;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::RegexSet;
use sentinelsandbox_fixtures::contracts;
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::{Input, Plan, Role, Turn};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::mirror::{Mirror, MirroredRoute, Sink};
use sentinelsandbox_model::inputs::{Candidate, InputKind, Inputs, Overflow, is_matched_header};
use sentinelsandbox_model::{Alert, Invalid, Part, host, validation};

/// Raised whenever the rules here could give the same alert another verdict.
const REVISION: u32 = 1;
const LABEL_SCORE: u8 = 60;
const INPUT_SCORE: u8 = 40;
/// Labels that say only that the WAF did not know.
const VAGUE_LABELS: [&str; 7] = [
    "", "unknown", "other", "generic", "anomaly", "attack", "none",
];

static HINTS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(
        contracts()
            .iter()
            .map(|contract| contract.hint.replace(r"\b", r"(?-u:\b)")),
    )
    .expect("a test compiles the hints")
});

/// What an admin lets the engine do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The score, out of 100, that some class must reach before an alert can be cleared.
    /// The WAF's label gives its class 60, and an input that looks like a class gives it 40.
    pub threshold: u8,
    /// Classes that are never replayed. While one is, no alert is cleared.
    pub forbidden_classes: Vec<String>,
    pub max_alert_bytes: usize,
    /// How long one alert's replay may take.
    pub deadline_ms: u64,
    #[serde(skip)]
    pub mirrors: Arc<[Mirror]>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            threshold: 40,
            forbidden_classes: Vec::new(),
            max_alert_bytes: 2 << 20,
            deadline_ms: 3000,
            mirrors: Arc::new([]),
        }
    }
}

/// Why an alert is not replayed at all.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    NoRequest,
    TooLarge,
    Overflow(Overflow),
    Forbidden(String),
}

/// A replay that policy has approved, and what policy knows beside it.
pub struct Approved {
    plan: Plan,
    /// Every input of the request, replayed or not.
    pub candidates: Vec<Candidate>,
    /// The position of the candidate behind each of the plan's inputs.
    origins: Vec<usize>,
    /// The best-scoring class, if it reaches the threshold.
    pub likely_class: Option<String>,
    /// A class with no fixture that the input shows signs of, or that the WAF named.
    pub unsupported: Option<String>,
    pub missing: Vec<Part>,
    pub mirror: Option<String>,
}

impl Approved {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn candidate(&self, input: usize) -> Option<&Candidate> {
        self.candidates.get(*self.origins.get(input)?)
    }
}

impl Policy {
    /// Reports every setting that is out of range.
    pub fn validate(&self) -> Result<(), Invalid> {
        let unknown = self
            .forbidden_classes
            .iter()
            .filter(|class| !has_fixture(class));
        let mut problems: Vec<_> = unknown
            .map(|class| format!("policy.forbidden_classes: there is no class {class:?}"))
            .collect();
        problems.extend(
            (!(1..=100).contains(&self.threshold))
                .then(|| "policy.threshold must be from 1 to 100".to_owned()),
        );
        problems.extend(
            (!(1..=60_000).contains(&self.deadline_ms))
                .then(|| "policy.deadline_ms must be from 1 to 60000".to_owned()),
        );
        validation::require_none(problems)
    }

    /// The rules' revision, and a digest of these settings.
    pub(crate) fn version(&self) -> String {
        let digest = Sha256::digest(serde_json::to_vec(self).unwrap_or_default());
        format!("{REVISION}+{}", hex::encode(&digest[..4]))
    }

    pub(crate) fn approve(&self, alert: &Alert, explain: bool) -> Result<Approved, Refusal> {
        if alert.request.is_none() && alert.rule.fragments.is_empty() {
            return Err(Refusal::NoRequest);
        }
        if alert.size() > self.max_alert_bytes {
            return Err(Refusal::TooLarge);
        }
        let Inputs {
            candidates: all,
            overflow,
        } = Inputs::of(alert);
        if let Some(overflow) = overflow {
            return Err(Refusal::Overflow(overflow));
        }
        let route = alert.request.as_ref().and_then(|request| {
            self.mirrors
                .iter()
                .find_map(|mirror| mirror.route_for(request))
        });
        let sink = |candidate: &Candidate| {
            route
                .as_ref()
                .filter(|_| candidate.kind != InputKind::Name)
                .and_then(|route| route.sink(candidate.location.as_str()))
        };
        let (positions, live): (Vec<_>, Vec<_>) = all
            .iter()
            .enumerate()
            .filter(|(_, candidate)| !matches!(sink(candidate), Some(Sink::Nowhere)))
            .unzip();

        let label = alert.rule.class.as_deref().and_then(as_label);
        let scores = scores(alert, label.as_deref(), &live, route.as_ref());
        let likely_class = scores
            .first()
            .filter(|(_, score)| *score >= self.threshold)
            .map(|(class, _)| (*class).to_owned());
        if let Some(class) = likely_class
            .as_ref()
            .filter(|class| self.forbidden_classes.contains(class))
        {
            return Err(Refusal::Forbidden(class.clone()));
        }
        let mut labels = alert
            .rule
            .class
            .iter()
            .chain(&alert.rule.other_classes)
            .filter_map(|class| as_label(class));
        let named = labels.find(|label| !has_fixture(label));
        let unsupported = sign_in(&live)
            .map(str::to_owned)
            .or(named.as_deref().map(as_code));

        let mut seen = HashSet::new();
        let (mut origins, mut inputs) = (Vec::new(), Vec::new());
        for (origin, candidate) in positions
            .into_iter()
            .zip(live)
            .filter(|(_, candidate)| !is_plain_name(candidate))
        {
            let binding = sink(candidate).and_then(Sink::binding);
            if seen.insert((
                &candidate.name,
                &candidate.text,
                candidate.role,
                binding.clone(),
            )) {
                inputs.push(Input {
                    name: candidate.name.clone(),
                    text: candidate.text.clone(),
                    bytes: candidate.bytes.clone(),
                    role: candidate.role,
                    binding,
                });
                origins.push(origin);
            }
        }
        let allowed = scores.iter().filter(|(class, _)| {
            !self
                .forbidden_classes
                .iter()
                .any(|forbidden| forbidden == class)
        });
        let turns = allowed
            .map(|(class, _)| Turn {
                class: (*class).to_owned(),
                labelled: label.as_deref() == Some(class),
            })
            .collect();
        let host = alert.request.as_ref().and_then(host::of);
        let hint = contracts()
            .iter()
            .position(|contract| Some(&contract.class) == likely_class.as_ref());
        let is_hinted = |text: &str| hint.is_some_and(|hint| HINTS.matches(text).matched(hint));
        let showcase = showcase::choose(alert, &all, &origins, is_hinted);
        Ok(Approved {
            plan: Plan {
                turns,
                inputs,
                host,
                deadline_ms: self.deadline_ms,
                explain,
                showcase,
            },
            candidates: all,
            origins,
            likely_class,
            unsupported,
            missing: alert.missing_parts(),
            mirror: route.map(|route| route.mirror),
        })
    }
}

/// Every class with its score, the best first.
fn scores(
    alert: &Alert,
    label: Option<&str>,
    candidates: &[&Candidate],
    route: Option<&MirroredRoute>,
) -> Vec<(&'static str, u8)> {
    // Every browser's headers look like something, so they count only where the WAF points at them.
    let is_telling = |candidate: &&&Candidate| {
        candidate
            .location
            .header_name()
            .is_none_or(|name| is_matched_header(&alert.rule, name))
    };
    let hinted: HashSet<usize> = candidates
        .iter()
        .filter(is_telling)
        .flat_map(|candidate| HINTS.matches(&candidate.text))
        .collect();
    let mut scores: Vec<_> = contracts()
        .iter()
        .enumerate()
        .map(|(position, contract)| {
            let is_named = label == Some(&contract.class)
                || route.is_some_and(|route| route.binds(&contract.class));
            (
                contract.class.as_str(),
                u8::from(is_named) * LABEL_SCORE
                    + u8::from(hinted.contains(&position)) * INPUT_SCORE,
            )
        })
        .collect();
    scores.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
    scores
}

fn sign_in(candidates: &[&Candidate]) -> Option<&'static str> {
    candidates.iter().find_map(|candidate| {
        // A nested key's meaning is in its path.
        let in_path = || {
            (candidate.kind == InputKind::Value)
                .then(|| classes::suspected(candidate.location.as_str()))?
        };
        let in_text = match candidate.role {
            Role::Document => classes::suspected_in_document(&candidate.text),
            _ => classes::suspected(&candidate.text),
        };
        in_text.or_else(in_path)
    })
}

fn is_plain_name(candidate: &Candidate) -> bool {
    candidate.kind == InputKind::Name
        && candidate.text.len() < 40
        && candidate
            .text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn as_label(class: &str) -> Option<String> {
    Some(class.to_lowercase()).filter(|label| !VAGUE_LABELS.contains(&label.as_str()))
}

fn has_fixture(class: &str) -> bool {
    contracts().iter().any(|contract| contract.class == class)
}

/// A sender's own word for a class, made safe to repeat in a verdict.
pub fn as_code(label: &str) -> String {
    let is_code = label.len() <= 32
        && label
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_code {
        label.to_owned()
    } else {
        "unknown".to_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn approve(policy: &Policy, class: Option<&str>, query: &str) -> Result<Approved, Refusal> {
        let headers = [
            ["User-Agent", "Mozilla/5.0 (X11; rv:128.0)"],
            ["Accept", "*/*"],
        ];
        let alert = json!({"id": "a", "rule": {"class": class}, "request": {"query": query, "headers": headers}});
        policy.approve(&Alert::from_json(alert).unwrap(), false)
    }

    #[test]
    fn every_class_has_a_turn_and_the_likeliest_goes_first() {
        let approved = approve(&Policy::default(), None, "q=<svg>").unwrap();
        assert_eq!(approved.plan.turns.len(), contracts().len());
        assert_eq!(approved.plan.turns[0].class, "xss");
        assert_eq!(
            approve(&Policy::default(), Some("lfi"), "q=<svg>")
                .unwrap()
                .likely_class
                .as_deref(),
            Some("lfi")
        );
        assert_eq!(
            approve(&Policy::default(), None, "q=hello")
                .unwrap()
                .likely_class,
            None
        );
    }

    #[test]
    fn a_label_with_no_fixture_is_repeated_only_if_it_is_a_plain_word() {
        let unsupported = |label| {
            approve(&Policy::default(), Some(label), "q=O'Brien")
                .unwrap()
                .unsupported
        };
        assert_eq!(unsupported("xxe").as_deref(), Some("xxe"));
        assert_eq!(unsupported("<b>").as_deref(), Some("unknown"));
        assert_eq!(unsupported("anomaly"), None);
    }

    #[test]
    fn limits_and_forbidden_classes_refuse() {
        let strict = Policy {
            max_alert_bytes: 100,
            forbidden_classes: vec!["xss".to_owned()],
            ..Policy::default()
        };
        assert_eq!(
            approve(&strict, None, &"a".repeat(101)).err(),
            Some(Refusal::TooLarge)
        );
        assert_eq!(
            approve(&strict, Some("xss"), "q=1").err(),
            Some(Refusal::Forbidden("xss".to_owned()))
        );
        assert!(
            approve(&strict, Some("sqli"), "q=1")
                .unwrap()
                .plan
                .turns
                .iter()
                .all(|turn| turn.class != "xss")
        );
    }

    #[test]
    fn a_decoy_s_label_does_not_hide_one_that_has_no_fixture() {
        let unsupported = |others| {
            let alert = json!({"id": "a", "rule": {"class": "sqli", "other_classes": others}, "request": {"query": "q=a"}});
            Policy::default()
                .approve(&Alert::from_json(alert).unwrap(), false)
                .unwrap()
                .unsupported
        };
        assert_eq!(unsupported(["xss", "java"]).as_deref(), Some("java"));
        assert_eq!(unsupported(["xss", "anomaly"]), None);
    }
}
