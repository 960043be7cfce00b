//! Where the inputs of a mirrored request end up.

use std::collections::BTreeMap;

use sentinelsandbox_model::Location;
use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_protocol::replay::Binding;

/// Where an input ends up in the application.
pub enum Sink {
    /// It reaches no interpreter, so it is not replayed.
    Nowhere,
    /// It reaches what this fixture stands for, and is replayed only there.
    Fixture(Binding),
    /// It is kept as data, so how it looks raises no doubt. It is replayed only on these fixtures.
    Data(Vec<Binding>),
}

impl Sink {
    /// The fixtures that it is replayed on.
    pub fn bindings(&self) -> &[Binding] {
        match self {
            Self::Nowhere => &[],
            Self::Fixture(binding) => std::slice::from_ref(binding),
            Self::Data(bindings) => bindings,
        }
    }
}

/// The route that a request took.
pub struct MirroredRoute {
    /// The mirror's name and digest.
    pub mirror: String,
    /// The sinks that the mirror knows, by the location of their inputs.
    pub(super) sinks: BTreeMap<Location<'static>, Sink>,
    /// The labels with no fixture that raise no doubt here.
    pub settled_labels: Vec<String>,
}

impl MirroredRoute {
    /// Where the mirror says that this input ends up. It speaks only of values, never of names.
    pub fn sink_of(&self, input: &Candidate) -> Option<&Sink> {
        if input.kind == InputKind::Name {
            return None;
        }
        self.sinks.get(&input.location)
    }

    /// Whether some parameter of the route ends up in this class's fixture.
    pub fn binds(&self, class: &str) -> bool {
        let mut bindings = self.sinks.values().flat_map(Sink::bindings);
        bindings.any(|binding| binding.class == class)
    }
}
