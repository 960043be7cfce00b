//! One input of an alert, with where it stands and how it was reached.

use sentinelsandbox_protocol::replay::Role;

use super::field::{Field, InputKind, LONGEST_LOCATION};
use crate::location::Location;

/// The step that stands last in a joined input's decodings.
pub const JOINED: &str = "joined";

/// One name or value of the request, in one decoding. Policy decides whether it is replayed.
#[derive(Clone)]
pub struct Candidate {
    /// Where it stands, such as `query.id` or `body.items[].name`.
    pub location: Location<'static>,
    /// Its name, after those of the values that it was found inside.
    pub name: String,
    /// What the fixtures read.
    pub text: String,
    /// The exact bytes, if they are not those of `text`: when they are not UTF-8, or when `text` is
    /// only the readable stretch of them.
    pub bytes: Option<Vec<u8>>,
    /// Whether it is a value, a name, or another reading of those.
    pub kind: InputKind,
    /// What it is in its request, which limits where it can act.
    pub role: Role,
    /// What was undone to reach it, outermost first, beyond the decoding that its place always gets.
    pub decodings: Vec<&'static str>,
    /// The position of the request's own field that it was decoded from, which may be itself.
    pub root: usize,
    /// Whether it holds packed bytes that could not be opened, so that what it does is unknown.
    pub is_sealed: bool,
}

impl Candidate {
    /// Whether it is a value as the request gives it, and not a name, an overlap or a decoding.
    pub fn is_given_value(&self) -> bool {
        self.kind == InputKind::Value && self.decodings.is_empty()
    }

    /// Whether it is two or more of the request's values, which are also inputs of their own.
    pub fn is_joined(&self) -> bool {
        self.decodings.last() == Some(&JOINED)
    }

    pub(super) fn from_field(field: Field, position: usize) -> Self {
        Self {
            location: Location::parse(field.path),
            // The name is cut because every decoding and inner field copies it.
            name: field.name.chars().take(LONGEST_LOCATION).collect(),
            text: field.input.text,
            bytes: field.input.bytes,
            kind: field.kind,
            role: field.role,
            decodings: Vec::new(),
            root: position,
            is_sealed: false,
        }
    }

    /// The candidate for a field that further steps find in this one. It keeps this location.
    pub(super) fn inner(&self, steps: &[&'static str], field: Field) -> Self {
        Self {
            location: self.location.clone(),
            name: field.name,
            text: field.input.text,
            bytes: field.input.bytes,
            kind: field.kind,
            role: field.role,
            decodings: [self.decodings.as_slice(), steps].concat(),
            root: self.root,
            is_sealed: false,
        }
    }
}
