//! The error that every reader gives.

/// Why a body or a record gave no alerts.
///
/// The message names the place and the remedy, and never quotes request text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);
