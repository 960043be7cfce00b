//! The text that stands for a secret.

/// What is shown in place of a secret.
pub const MASK: &str = "[masked]";
