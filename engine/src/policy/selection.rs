//! Selects the inputs that go into a plan.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_protocol::replay::{Binding, Input};

use super::labels::is_plain_word;
use crate::mirror::{MirroredRoute, Sink};

/// A plain name of this length or more may be an encoded value.
const SHORTEST_SUSPECT_NAME: usize = 40;

/// The inputs of a plan, and where each came from.
pub struct Selection {
    pub inputs: Vec<Input>,
    /// For each input, the position of its candidate among all of the alert's.
    pub origins: Vec<usize>,
}

/// Whether the application may interpret this input. Only a mirror can say that it does not.
pub fn is_used(input: &Candidate, route: Option<&MirroredRoute>) -> bool {
    !matches!(sink_of(input, route), Some(Sink::Nowhere | Sink::Data(_)))
}

/// Every candidate that could act, each only once.
pub fn select(candidates: &[Candidate], route: Option<&MirroredRoute>) -> Selection {
    let mut inputs = Vec::new();
    let mut origins = Vec::new();
    let mut first_bytes = HashMap::new();
    let mut other_bytes = HashSet::new();
    for (position, candidate, binding) in with_bindings(candidates, route) {
        let is_used = is_used(candidate, route);
        // Where it stands and how it was reached decide what doubts it raises.
        let identity = (
            (&candidate.location, &candidate.decodings, candidate.kind),
            &candidate.name,
            &candidate.text,
            candidate.role,
            binding,
            is_used,
        );
        let is_new = match first_bytes.entry(identity) {
            Entry::Vacant(entry) => {
                entry.insert(&candidate.bytes);
                true
            }
            // Two inputs can read alike and still differ in their bytes.
            Entry::Occupied(first) => {
                *first.get() != &candidate.bytes && other_bytes.insert((identity, &candidate.bytes))
            }
        };
        if !is_new {
            continue;
        }
        origins.push(position);
        inputs.push(Input {
            name: candidate.name.clone(),
            text: candidate.text.clone(),
            bytes: candidate.bytes.clone(),
            role: candidate.role,
            binding: binding.cloned(),
        });
    }
    Selection { inputs, origins }
}

/// Each candidate after its position: once for each fixture that a mirror binds it to, or once for all.
fn with_bindings<'a>(
    candidates: &'a [Candidate],
    route: Option<&'a MirroredRoute>,
) -> Vec<(usize, &'a Candidate, Option<&'a Binding>)> {
    let mut all = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        if let Some(sink) = sink_of(candidate, route) {
            let bindings = sink.bindings().iter();
            all.extend(bindings.map(|binding| (position, candidate, Some(binding))));
        } else if !is_ordinary_name(candidate) {
            all.push((position, candidate, None));
        }
    }
    all
}

fn sink_of<'a>(input: &Candidate, route: Option<&'a MirroredRoute>) -> Option<&'a Sink> {
    route?.sink_of(input)
}

/// Whether it is a name such as `user_id`, which can do nothing anywhere.
fn is_ordinary_name(candidate: &Candidate) -> bool {
    candidate.kind == InputKind::Name
        && candidate.text.len() < SHORTEST_SUSPECT_NAME
        && is_plain_word(&candidate.text)
        && !candidate.text.starts_with('-')
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::Alert;
    use sentinelsandbox_model::inputs::Inputs;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_is_replayed_unless_it_is_a_short_plain_word() {
        let long = "a".repeat(SHORTEST_SUSPECT_NAME);
        for (name, is_replayed) in [("user_id", false), ("id'", true), (&long, true)] {
            let alert = json!({"id": "a", "request": {"query": format!("{name}=1")}});
            let all = Inputs::of(&Alert::from_json(alert).unwrap()).candidates;
            let inputs = select(&all, None).inputs;
            assert_eq!(inputs.iter().any(|input| input.text == name), is_replayed);
        }
    }
}
