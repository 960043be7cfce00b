//! The parts of a request, and how faithfully a log can hold one.

use serde::{Deserialize, Serialize};

/// A part of a request that a log holds or lacks as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The URL up to its question mark.
    Path,
    /// The URL after its question mark.
    Query,
    /// All the headers, cookies included.
    Headers,
    /// What follows the headers.
    Body,
}

impl Part {
    /// Every part, in the order of the wire.
    pub const ALL: [Self; 4] = [Self::Path, Self::Query, Self::Headers, Self::Body];

    /// The part's name in JSON and in a verdict's summary.
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Headers => "headers",
            Self::Body => "body",
        }
    }
}

/// How faithfully a part was logged, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fidelity {
    /// As it was on the wire.
    Exact,
    /// Whole, but with its percent-encoding undone.
    Decoded,
    /// Only some of the headers, each of them whole.
    Partial,
    /// Its end is missing.
    Cut,
    /// The logger masked some of it.
    Redacted,
    /// Something on the way may have changed it, or it is not text that the fixtures can read.
    Altered,
    /// It was not logged.
    Absent,
}
