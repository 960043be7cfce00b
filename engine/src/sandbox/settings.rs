//! The `[sandbox]` settings.

use serde::{Deserialize, Serialize};

/// Which backend an engine starts its sandboxes with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BackendChoice {
    /// Docker if an engine answers at the start, and otherwise embedded.
    #[default]
    Auto,
    /// Hardened containers. It is an error if no Docker engine answers.
    Docker,
    /// Child processes that confine themselves. It needs nothing installed.
    Embedded,
}

/// How an engine starts and shares its sandboxes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// The backend, which is chosen once, at the start.
    pub backend: BackendChoice,
    /// An image to use instead of the one that `images build` has made.
    pub image: Option<String>,
    /// A name, such as `test`, under which images are built and looked for. Installations with
    /// another name, or with none, never choose those images by themselves.
    pub image_namespace: Option<String>,
    /// A Docker runtime, such as `runsc`.
    pub runtime: Option<String>,
    /// The memory of each container for alerts, and of the lab, in megabytes.
    pub memory_mb: u32,
    /// How many sandboxes are started ahead of need.
    pub warm: usize,
    /// How many replays may share a container while it stays clean. With 1, each has its own.
    pub alerts_per_container: usize,
    /// The memory for remembered verdicts, which spare a repeated request its replay. With 0, none
    /// is remembered.
    pub cache_mb: usize,
    /// The label of this installation's containers, by which its workers find abandoned ones.
    #[serde(skip)]
    pub installation: String,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            backend: BackendChoice::Auto,
            image: None,
            image_namespace: None,
            runtime: None,
            memory_mb: 512,
            warm: 2,
            alerts_per_container: 10_000,
            cache_mb: 16,
            installation: String::new(),
        }
    }
}

impl SandboxSettings {
    /// The default settings, with the embedded backend.
    pub fn embedded() -> Self {
        Self {
            backend: BackendChoice::Embedded,
            ..Self::default()
        }
    }
}
