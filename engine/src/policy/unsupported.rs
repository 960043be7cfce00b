//! Finds a class with no fixture that an alert may be of. Such an alert is never cleared.

use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_model::{Location, Rule};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::Role;

use super::labels::{as_code, labelled_classes};

/// The class that an input shows signs of, or else one that the WAF named and no fixture runs, unless a
/// mirror has `settled` that label.
pub fn unsupported_class(rule: &Rule, inputs: &[&Candidate], settled: &[String]) -> Option<String> {
    if let Some(class) = inputs.iter().find_map(|input| sign_in(input)) {
        return Some(class.to_owned());
    }
    labelled_classes(rule)
        .find(|class| !classes::has_fixture(class) && !settled.contains(class))
        .map(|class| as_code(&class))
}

/// Where the first input stands that shows signs of a class with no fixture.
pub fn location_of_sign(inputs: &[&Candidate]) -> Option<Location<'static>> {
    let input = inputs.iter().find(|input| sign_in(input).is_some())?;
    Some(input.location.clone())
}

/// Each class that one of these inputs shows signs of.
pub fn classes_with_signs(inputs: &[Candidate]) -> impl Iterator<Item = String> {
    inputs.iter().filter_map(sign_in).map(str::to_owned)
}

/// The class with no fixture that an input shows signs of.
pub fn sign_in(input: &Candidate) -> Option<&'static str> {
    let in_text = match input.role {
        Role::Document => classes::suspected_in_document(&input.text),
        Role::Framing => None,
        _ => classes::suspected(&input.text),
    };
    // A nested key has its meaning only as a whole path, such as `constructor.prototype`.
    if in_text.is_none() && input.kind == InputKind::Value {
        return classes::suspected(input.location.as_str());
    }
    in_text
}
