//! Guesses which input the WAF flagged, so that a cleared alert can show what became of it. No verdict depends on it.

use std::cmp::Reverse;

use sentinelsandbox_model::Alert;
use sentinelsandbox_model::inputs::Candidate;
use sentinelsandbox_model::redaction::may_be_quoted;

const MOST_CONSIDERED: usize = 4;

/// A position in `inputs`, which are positions in `all`.
pub fn choose(
    alert: &Alert,
    all: &[Candidate],
    inputs: &[usize],
    is_hinted: impl Fn(&str) -> bool,
) -> Option<usize> {
    let suspicion = |candidate: &Candidate| {
        let is_header = candidate.location.header_name().is_some();
        let is_named = |matched: &String| {
            matched
                .rsplit([':', '.'])
                .next()
                .is_some_and(|name| name.eq_ignore_ascii_case(&candidate.name))
        };
        let punctuation = candidate
            .text
            .bytes()
            .filter(|byte| b"'\"`<>;|&$(){}\\".contains(byte))
            .count();
        (
            alert.rule.matched.iter().any(is_named),
            !is_header && is_hinted(&candidate.text),
            !is_header,
            candidate.is_given_value(),
            punctuation,
            candidate.text.len(),
        )
    };
    let mut ranked: Vec<_> = inputs.iter().map(|at| &all[*at]).enumerate().collect();
    ranked.sort_by_cached_key(|(_, candidate)| Reverse(suspicion(candidate)));
    let mut likeliest = ranked.into_iter().take(MOST_CONSIDERED);
    likeliest
        .find(|(_, candidate)| may_be_quoted(candidate, all))
        .map(|(input, _)| input)
}
