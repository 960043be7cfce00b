//! The `[twins]` settings.

use serde::{Deserialize, Serialize};

/// What a worker gives each twin. A twin's own description can change none of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TwinSettings {
    /// The memory of each of its containers, in megabytes. Its writable folders count towards that.
    pub memory_mb: u32,
    /// How long its application, and its database, may take to become ready.
    pub start_seconds: u64,
    /// How long its application may take over one request.
    pub request_seconds: u64,
}

impl Default for TwinSettings {
    fn default() -> Self {
        Self {
            memory_mb: 1024,
            start_seconds: 60,
            request_seconds: 10,
        }
    }
}
