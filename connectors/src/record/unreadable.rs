//! The error that every reader gives.

/// Why a body or a record gave no alerts.
///
/// The message names the place and the remedy, and never quotes request text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

/// How the message ends of a refusal for size alone. The released type has no room for a kind.
const SEND_LESS: &str = "; send less at a time";

impl Unreadable {
    /// The refusal of a body that is past one of the limits on what may be built from it.
    pub(crate) fn too_much(problem: &str) -> Self {
        Self(format!("{problem}{SEND_LESS}"))
    }

    /// Whether the same records may be read if they are sent in smaller bodies.
    pub fn is_too_much(&self) -> bool {
        self.0.ends_with(SEND_LESS)
    }
}
