//! The record of one of a program's connections.

use serde::{Deserialize, Serialize};

/// A connection that a program made while egress was approved.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EgressAttempt {
    /// Its method and URL, or only its host and port if it sent no HTTP request.
    pub request: String,
    /// Whether it was relayed. If not, nothing of it has left the machine.
    pub allowed: bool,
    /// Why it was refused, or what came of it.
    pub outcome: String,
    /// The hash of the body that the program was given, if a server answered.
    pub sha256: Option<String>,
}
