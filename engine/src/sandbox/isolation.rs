//! What an engine says about its sandboxes.

use std::fmt;

use sentinelsandbox_protocol::replay::Interpreter;
use serde::Serialize;

/// What a running engine's replays are confined by, and what they can use.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Isolation {
    /// The backend's name: `docker` or `embedded`.
    pub backend: &'static str,
    /// The id of the image, if the backend uses one.
    pub image: Option<String>,
    /// The interpreters that the image has beside those linked into the executable.
    pub installed: Vec<Interpreter>,
}

impl fmt::Display for Isolation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let backend = self.backend;
        if self.installed.is_empty() {
            return write!(formatter, "{backend}, with the linked interpreters only");
        }
        let titles: Vec<_> = self
            .installed
            .iter()
            .map(|interpreter| interpreter.title())
            .collect();
        let titles = titles.join(", ");
        write!(formatter, "{backend}, with the full image ({titles})")
    }
}
