//! Turns an alert into an approved plan, or refuses it.

use std::collections::HashSet;

use sentinelsandbox_model::inputs::{Candidate, Inputs, Overflow};
use sentinelsandbox_model::{Alert, Location, Part, Rule, host};
use sentinelsandbox_protocol::replay::{Plan, PlanPosition, Turn};

use super::account::{Accusation, Replayed, Unaccounted};
use super::scoring::{ScoredClass, rank_classes};
use super::selection::{self, Selection};
use super::settings::Policy;
use super::unsupported::{location_of_sign, sign_in, unsupported_class};
use super::{flagged, labels};
use crate::mirror::{MirroredRoute, route_in};

/// Why an alert is not replayed at all.
#[derive(Debug, PartialEq, Eq)]
pub enum PolicyRefusal {
    /// It has neither a request nor a quoted piece of one.
    NoRequest,
    TooLarge,
    /// Not all of its inputs could be found.
    Overflow(Overflow),
    /// It is likely to be of this forbidden class.
    Forbidden(String),
}

/// A replay that policy has approved, and what policy knows beside it.
///
/// Only a [`Policy`] can make one, so a sandbox is never given an unchecked plan.
pub struct Approved {
    plan: Plan,
    /// Every input of the request, replayed or not.
    pub candidates: Vec<Candidate>,
    /// The position of the candidate behind each of the plan's inputs.
    origins: Vec<usize>,
    /// The best-scoring class, if it reaches the threshold.
    pub likely_class: Option<String>,
    /// A class with no fixture that an input shows signs of, or that the WAF named.
    pub unsupported: Option<String>,
    /// Where the input stands that shows those signs, if one does.
    pub location_of_sign: Option<Location<'static>>,
    /// The parts of the request that must be whole to clear it, and are not.
    pub missing: Vec<Part>,
    /// The route, if a mirror describes it.
    pub route: Option<MirroredRoute>,
    /// Why no mirror applies, though one describes the host.
    pub mirror_not_applied: Option<&'static str>,
    /// Whether the mirror says that the WAF's label means nothing here.
    pub is_label_settled: bool,
    accusation: Accusation,
}

impl Approved {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The class that a report points at. `None` if it points outside the plan.
    pub fn class_at(&self, position: PlanPosition) -> Option<&str> {
        Some(&self.plan.turns.get(position.turn)?.class)
    }

    /// The input that a report points at. `None` if it points outside the plan.
    pub fn candidate_at(&self, position: PlanPosition) -> Option<&Candidate> {
        self.candidates.get(*self.origins.get(position.input)?)
    }

    /// Gives the replay no more than this time, and returns whether that is less than it had.
    pub fn hurry(&mut self, deadline_ms: u64) -> bool {
        let is_less = deadline_ms < self.plan.deadline_ms;
        self.plan.deadline_ms = self.plan.deadline_ms.min(deadline_ms);
        is_less
    }

    /// Takes these classes' turns out of the plan.
    pub(super) fn leave_out(&mut self, classes: &[&str]) {
        let turns = &mut self.plan.turns;
        turns.retain(|turn| !classes.contains(&turn.class.as_str()));
    }

    /// Leaves only one parameter's inputs in the plan, and asks for a trial of the first. Returns
    /// whether there is one.
    pub fn narrow_to(&mut self, parameter: &str) -> bool {
        self.keep_inputs(|location| location.as_str() == parameter);
        self.plan.example_input = Some(0);
        !self.origins.is_empty()
    }

    /// Takes one parameter's inputs out of the plan.
    pub fn leave_out_parameter(&mut self, parameter: &Location) {
        self.keep_inputs(|location| location != parameter);
        self.plan.example_input = None;
    }

    fn keep_inputs(&mut self, is_kept: impl Fn(&Location) -> bool) {
        let inputs = std::mem::take(&mut self.plan.inputs);
        for (input, origin) in inputs.into_iter().zip(std::mem::take(&mut self.origins)) {
            if is_kept(&self.candidates[origin].location) {
                self.plan.inputs.push(input);
                self.origins.push(origin);
            }
        }
    }

    /// Each reason why the alert cannot be cleared although nothing had an effect, with its
    /// input. `harmless` has the positions of the inputs that an interpreter read harmlessly.
    pub fn all_unaccounted(&self, harmless: &[usize]) -> Vec<(Unaccounted, Option<&Candidate>)> {
        let harmless: HashSet<&usize> = harmless.iter().collect();
        let mut inputs = Vec::new();
        for (position, (input, origin)) in self.plan.inputs.iter().zip(&self.origins).enumerate() {
            let candidate = &self.candidates[*origin];
            if !selection::is_used(candidate, self.route.as_ref()) {
                continue;
            }
            inputs.push(Replayed {
                input: candidate,
                binding: input.binding.as_ref(),
                ran_harmlessly: harmless.contains(&position),
            });
        }
        self.accusation.all_unaccounted(&inputs)
    }

    /// The inputs that no replay can clear: those that could not be opened, or that show signs of a
    /// class with no fixture.
    pub fn inputs_in_doubt(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|input| {
            let is_used = selection::is_used(input, self.route.as_ref());
            input.is_sealed || (is_used && sign_in(input).is_some())
        })
    }

    /// Whether the plan has an input with this text.
    pub fn replays(&self, text: &str) -> bool {
        self.plan.inputs.iter().any(|input| input.text == text)
    }
}

impl Policy {
    /// Plans an alert's replay. With `explain`, the sandbox is asked to report its trials too.
    pub(crate) fn approve(&self, alert: &Alert, explain: bool) -> Result<Approved, PolicyRefusal> {
        self.admit(alert)?;
        self.plan(alert, Inputs::of(alert), explain)
    }

    /// Refuses an alert that has no inputs, or is too large to be split into them.
    pub(crate) fn admit(&self, alert: &Alert) -> Result<(), PolicyRefusal> {
        if alert.request.is_none() && alert.rule.fragments.is_empty() {
            return Err(PolicyRefusal::NoRequest);
        }
        if alert.size() > self.max_alert_bytes {
            return Err(PolicyRefusal::TooLarge);
        }
        Ok(())
    }

    /// Plans the replay of an alert that has been admitted, and has these inputs.
    pub(crate) fn plan(
        &self,
        alert: &Alert,
        inputs: Inputs,
        explain: bool,
    ) -> Result<Approved, PolicyRefusal> {
        if let Some(overflow) = inputs.overflow {
            return Err(PolicyRefusal::Overflow(overflow));
        }
        let candidates = inputs.candidates;
        let (route, mirror_not_applied) = match self.mirrored_route(alert, &candidates) {
            Ok(route) => (route, None),
            Err(why) => (None, Some(why)),
        };
        let used: Vec<&Candidate> = candidates
            .iter()
            .filter(|input| selection::is_used(input, route.as_ref()))
            .collect();

        let rule = &alert.rule;
        let labelled_class = rule.class.as_deref().and_then(labels::class_named_by);
        let ranked = rank_classes(rule, labelled_class.as_deref(), &used, route.as_ref());
        let likely_class = match ranked.first() {
            Some(best) if best.score >= self.threshold => Some(best.class),
            _ => None,
        };
        if let Some(class) = likely_class
            && self.forbids(class)
        {
            return Err(PolicyRefusal::Forbidden(class.to_owned()));
        }

        let settled = route.as_ref().map_or(&[][..], |it| &it.settled_labels);
        let unsupported = unsupported_class(rule, &used, settled);
        let suspect_places = flagged::places(rule, unsupported.as_deref());
        let Selection { inputs, origins } = selection::select(&candidates, route.as_ref());
        let plan = Plan {
            turns: self.turns(&ranked, rule),
            inputs,
            host: alert.request.as_ref().and_then(host::of),
            deadline_ms: self.deadline_ms,
            explain,
            trials_so_far: 0,
            example_input: flagged::likeliest_input(
                suspect_places,
                likely_class,
                &candidates,
                &origins,
            ),
        };
        Ok(Approved {
            plan,
            likely_class: likely_class.map(str::to_owned),
            location_of_sign: unsupported.as_ref().and_then(|_| location_of_sign(&used)),
            unsupported,
            missing: alert.missing_parts(),
            accusation: Accusation::new(alert, &used, likely_class, route.is_some()),
            is_label_settled: labelled_class.is_some_and(|class| settled.contains(&class)),
            route,
            mirror_not_applied,
            candidates,
            origins,
        })
    }

    fn mirrored_route(
        &self,
        alert: &Alert,
        inputs: &[Candidate],
    ) -> Result<Option<MirroredRoute>, &'static str> {
        match &alert.request {
            Some(request) => route_in(&self.mirrors, request, inputs),
            None => Ok(None),
        }
    }

    /// A turn for every class that is not forbidden, whatever its score: the label is only a hint.
    fn turns(&self, ranked: &[ScoredClass], rule: &Rule) -> Vec<Turn> {
        let named = Vec::from_iter(labels::labelled_classes(rule));
        let mut turns = Vec::new();
        for ScoredClass { class, .. } in ranked {
            if !self.forbids(class) {
                turns.push(Turn {
                    class: (*class).to_owned(),
                    labelled: named.iter().any(|named| named == class),
                });
            }
        }
        turns
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_protocol::classes::contracts;
    use serde_json::json;

    use super::*;

    fn approve(
        policy: &Policy,
        class: Option<&str>,
        query: &str,
    ) -> Result<Approved, PolicyRefusal> {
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
        assert_eq!(unsupported("ldap").as_deref(), Some("ldap"));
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
            Some(PolicyRefusal::TooLarge)
        );
        assert_eq!(
            approve(&strict, Some("xss"), "q=1").err(),
            Some(PolicyRefusal::Forbidden("xss".to_owned()))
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

    #[test]
    fn a_fixture_is_told_of_its_label_behind_a_decoy_s() {
        let rule = json!({"class": "sqli", "other_classes": ["remote_inclusion"]});
        let alert = json!({"id": "a", "rule": rule, "request": {"query": "q=a"}});
        let approved = Policy::default().approve(&Alert::from_json(alert).unwrap(), false);
        let mut turns = approved.unwrap().plan.turns;
        turns.retain(|turn| turn.labelled);
        let classes: Vec<_> = turns.iter().map(|turn| &turn.class).collect();
        assert_eq!(classes, ["sqli", "remote_inclusion"]);
    }

    #[test]
    fn values_that_differ_only_in_their_bytes_are_both_planned() {
        let approved = approve(&Policy::default(), None, "q=%AC&q=%C2%AC&q=%AC").unwrap();
        let inputs = approved
            .plan
            .inputs
            .iter()
            .filter(|input| input.text == "¬");
        let bytes: Vec<_> = inputs.map(|input| input.bytes.as_deref()).collect();
        assert_eq!(bytes, [Some(&b"\xac"[..]), None]);
    }
}
