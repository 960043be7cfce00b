//! Scores each class for how likely an alert is to be of it.
//!
//! The scores order the work, and an alert is cleared only if some class reaches the policy's
//! threshold. They never award a reproduction.

use std::cmp::Reverse;
use std::collections::HashSet;

use sentinelsandbox_model::Rule;
use sentinelsandbox_model::inputs::{Candidate, is_matched_header};
use sentinelsandbox_protocol::classes;

use crate::mirror::MirroredRoute;

/// What a class scores for being named, by the WAF's label or by a mirror.
const NAMED_SCORE: u8 = 60;
/// What a class scores when some input looks like it.
const HINT_SCORE: u8 = 40;

/// A class with its score, out of 100.
pub struct ScoredClass {
    pub class: &'static str,
    pub score: u8,
}

/// Every class that has a fixture, the likeliest first. Equal scores keep the contracts' order.
pub fn rank_classes(
    rule: &Rule,
    labelled_class: Option<&str>,
    inputs: &[&Candidate],
    route: Option<&MirroredRoute>,
) -> Vec<ScoredClass> {
    let mut hinted = HashSet::new();
    for input in inputs {
        if may_give_a_hint(input, rule) {
            hinted.extend(classes::hinted(&input.text));
        }
    }
    let mut ranked = Vec::new();
    for contract in classes::contracts() {
        let class = contract.class.as_str();
        let mut score = 0;
        if labelled_class == Some(class) || route.is_some_and(|route| route.binds(class)) {
            score += NAMED_SCORE;
        }
        if hinted.contains(class) {
            score += HINT_SCORE;
        }
        ranked.push(ScoredClass { class, score });
    }
    ranked.sort_by_key(|scored| Reverse(scored.score));
    ranked
}

/// Whether an input's looks count. Every browser's headers look like something, so a header counts
/// only if the WAF points at it.
fn may_give_a_hint(input: &Candidate, rule: &Rule) -> bool {
    match input.location.header_name() {
        Some(header) => is_matched_header(rule, header),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::Alert;
    use sentinelsandbox_model::inputs::Inputs;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_header_gives_a_hint_only_if_the_waf_matched_it() {
        for (matched, score) in [("header:x-note", HINT_SCORE), ("query", 0)] {
            let request = json!({"headers": [["X-Note", "<svg>"]]});
            let alert = json!({"id": "a", "rule": {"matched": matched}, "request": request});
            let alert = Alert::from_json(alert).unwrap();
            let all = Inputs::of(&alert).candidates;
            let ranked = rank_classes(&alert.rule, None, &Vec::from_iter(&all), None);
            assert_eq!(ranked[0].score, score, "{matched}");
        }
    }
}
