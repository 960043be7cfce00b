//! Guesses which input the WAF flagged, so that a cleared alert can show what became of it.
//!
//! No verdict depends on the guess.

use std::cmp::Reverse;

use sentinelsandbox_model::inputs::Candidate;
use sentinelsandbox_model::redaction::may_be_quoted;
use sentinelsandbox_model::{Location, Rule};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::Role;

/// How many of the likeliest inputs are checked for one that holds no secret.
const MOST_CONSIDERED: usize = 4;
const ATTACK_PUNCTUATION: &[u8] = b"'\"`<>;|&$(){}\\";

/// The reasons to think that an input was flagged. Each field outweighs all those after it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Suspicion {
    is_named_by_the_waf: bool,
    looks_like_the_class: bool,
    is_outside_the_headers: bool,
    is_given_value: bool,
    punctuation: usize,
    length: usize,
}

/// The places that the log names. If the rule that keeps the alert from being cleared is known by its
/// `unsupported` class, they are that rule's.
pub fn places<'a>(rule: &'a Rule, unsupported: Option<&str>) -> &'a [String] {
    let mut fired = rule.fired.iter().filter(|it| !it.matched.is_empty());
    match fired.find(|it| unsupported.is_some() && it.class.as_deref() == unsupported) {
        Some(deciding) => &deciding.matched,
        None => &rule.matched,
    }
}

/// The position in the plan of the likeliest input that may be shown.
///
/// `origins` has the position in `all` of each of the plan's inputs.
pub fn likeliest_input(
    places: &[String],
    likely_class: Option<&str>,
    all: &[Candidate],
    origins: &[usize],
) -> Option<usize> {
    let matched: Vec<Location> = places.iter().map(Location::parse).collect();
    let planned = origins.iter().map(|origin| &all[*origin]);
    let mut ranked: Vec<(usize, &Candidate)> = planned.enumerate().collect();
    // What became of framing is shown by its values, and no WAF saw a joined input.
    ranked.retain(|(_, input)| input.role != Role::Framing && !input.is_joined());
    ranked.sort_by_cached_key(|(_, input)| Reverse(suspicion(input, &matched, likely_class)));
    for (position, input) in ranked.into_iter().take(MOST_CONSIDERED) {
        if may_be_quoted(input, all) {
            return Some(position);
        }
    }
    None
}

fn suspicion(input: &Candidate, matched: &[Location], likely_class: Option<&str>) -> Suspicion {
    let is_header = input.location.header_name().is_some();
    let has_its_name = |place: &Location| place.last_word().eq_ignore_ascii_case(&input.name);
    let is_punctuation = |byte: &u8| ATTACK_PUNCTUATION.contains(byte);
    Suspicion {
        is_named_by_the_waf: matched.iter().any(has_its_name),
        looks_like_the_class: !is_header
            && likely_class.is_some_and(|class| looks_like(&input.text, class)),
        is_outside_the_headers: !is_header,
        is_given_value: input.is_given_value(),
        punctuation: input.text.bytes().filter(is_punctuation).count(),
        length: input.text.len(),
    }
}

fn looks_like(text: &str, class: &str) -> bool {
    classes::hinted(text).any(|hinted| hinted == class)
}
