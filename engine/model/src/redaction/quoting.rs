//! Decides whether an input can be shown, when a secret may lie in another reading of its text.

use super::names::is_secret_name;
use super::placeholder::MASK;
use super::secrets::mask;
use crate::inputs::{Candidate, InputKind};

/// A shorter secret would be found in other inputs by chance.
const SHORTEST_SECRET: usize = 4;

/// Whether an encoding or a container in this value holds a secret that masking the value's own
/// text would leave readable.
pub fn wraps_a_secret(value: &Candidate, all: &[Candidate]) -> bool {
    let shown = mask(&value.text);
    let masks_shown = shown.matches(MASK).count();
    for inner in all {
        if inner.root != value.root || inner.decodings.is_empty() {
            continue;
        }
        let is_named_secret = inner.kind == InputKind::Value && is_secret_name(&inner.name);
        // A secret is known to be masked only if it stood in the text as it is, and is now gone.
        if is_named_secret && (!value.text.contains(&inner.text) || shown.contains(&inner.text)) {
            return true;
        }
        if mask(&inner.text).matches(MASK).count() > masks_shown {
            return true;
        }
    }
    false
}

/// Whether an input can be shown in any form that a fixture gives it, because no part of it is a
/// secret. `all` is every input of its alert.
pub fn may_be_quoted(input: &Candidate, all: &[Candidate]) -> bool {
    let Some(root) = all.get(input.root) else {
        return false;
    };
    for other in all {
        let gives_away_a_secret = if may_share_text(root, other) {
            has_secret_name(other) || mask(&other.text) != other.text
        } else {
            repeats_a_secret(input, other)
        };
        if gives_away_a_secret {
            return false;
        }
    }
    true
}

/// Whether the other input may be made of the same characters of the request as this root.
fn may_share_text(root: &Candidate, other: &Candidate) -> bool {
    if other.root == root.root {
        return true;
    }
    // What is not a value of its own may span any of its neighbours, in any encoding.
    root.kind != InputKind::Value && other.location.as_str().starts_with(root.location.root())
}

/// Whether the input holds a copy of a secret from elsewhere in the request.
fn repeats_a_secret(input: &Candidate, other: &Candidate) -> bool {
    other.kind == InputKind::Value
        && other.text.len() >= SHORTEST_SECRET
        && input.text.contains(&other.text)
        && has_secret_name(other)
}

fn has_secret_name(input: &Candidate) -> bool {
    is_secret_name(input.location.as_str()) || is_secret_name(&input.name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Alert;
    use crate::inputs::Inputs;

    fn inputs(query: &str) -> Vec<Candidate> {
        let alert = Alert::from_json(json!({"id": "a", "request": {"query": query}})).unwrap();
        Inputs::of(&alert).candidates
    }

    #[test]
    fn every_rule_against_quoting_fits_its_examples() {
        for (name, matches, misses) in [
            ("a secret's name", "pin=1234", "page=1234"),
            ("a secret in a decoding", "q=token%253Dx", "q=topic%253Dx"),
            ("a copy of a secret", "q=a1234&pin=1234", "q=a123&pin=123"),
            ("a secret nearby", "a+b=c&pin=1", "a+b=c&page=1"),
        ] {
            let first_may_be_quoted = |query| {
                let all = inputs(query);
                may_be_quoted(&all[0], &all)
            };
            assert!(!first_may_be_quoted(matches), "{name}");
            assert!(first_may_be_quoted(misses), "{name}");
        }
    }

    #[test]
    fn every_rule_for_a_wrapped_secret_fits_its_examples() {
        for (name, matches, misses) in [
            ("a named field", "q=/a?p%2569n=77", "q=/a?pin=77"),
            ("an encoded shape", "q=token%253Dx", "q=token%3Dx"),
        ] {
            let first_wraps_a_secret = |query| {
                let all = inputs(query);
                wraps_a_secret(&all[0], &all)
            };
            assert!(first_wraps_a_secret(matches), "{name}");
            assert!(!first_wraps_a_secret(misses), "{name}");
        }
    }
}
