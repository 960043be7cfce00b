//! Where replays run: a hardened container, or a confined child process.

pub mod container;
pub mod docker;
pub mod embedded;
pub mod image;
mod link;
mod pool;
mod proofs;
mod sweep;

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
pub use image::{ImageKind, build_image};
pub use link::{Sandbox, Streams};
pub use pool::Pool;
pub use proofs::{Proof, prove};
use sentinelsandbox_protocol::replay::Interpreter;
use serde::{Deserialize, Serialize};

/// A way to start a runner in isolation.
#[async_trait]
trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    fn host(&self) -> Host<'_>;

    /// Whether a sandbox ends with its batch. If not, the runner's fresh process per alert is the whole isolation.
    fn is_single_use(&self) -> bool;

    /// Starts a runner, with these arguments after its usual ones.
    async fn launch(&self, arguments: &[&str]) -> Result<Streams, SandboxError>;

    async fn check(&self) -> Result<(), SandboxError>;

    /// Removes what dead workers have left, and counts it.
    async fn sweep(&self) -> Result<usize, SandboxError>;
}

/// What a running engine starts its sandboxes with.
#[derive(Clone, Copy)]
pub enum Host<'a> {
    Docker {
        client: &'a bollard::Docker,
        image: &'a str,
        settings: &'a SandboxSettings,
    },
    Embedded {
        runner: &'a Path,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BackendChoice {
    /// Docker if an engine answers at the start, and otherwise embedded.
    #[default]
    Auto,
    Docker,
    Embedded,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SandboxSettings {
    pub backend: BackendChoice,
    /// An image to use instead of the best one that `images build` has made.
    pub image: Option<String>,
    /// A Docker runtime, such as `runsc`.
    pub runtime: Option<String>,
    pub memory_mb: u32,
    /// How many sandboxes are started ahead of need.
    pub warm: usize,
    /// How many alerts of one batch may share a container. With 1, each has its own.
    pub alerts_per_container: usize,
    /// The memory for verdicts that are remembered, so that a repeated request is not replayed. With 0, none is.
    pub cache_mb: usize,
    /// Labels this installation's containers.
    #[serde(skip)]
    pub installation: String,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            backend: BackendChoice::Auto,
            image: None,
            runtime: None,
            memory_mb: 512,
            warm: 2,
            alerts_per_container: 256,
            cache_mb: 16,
            installation: String::new(),
        }
    }
}

impl SandboxSettings {
    pub fn embedded() -> Self {
        Self {
            backend: BackendChoice::Embedded,
            ..Self::default()
        }
    }

    /// Whether the runtime is gVisor, which serves a sandbox's system calls itself.
    pub(crate) fn has_own_kernel(&self) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|name| name.contains("runsc") || name.contains("gvisor"))
    }
}

/// What a running engine's replays are confined by, and what they can use.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Isolation {
    pub backend: &'static str,
    pub image: Option<String>,
    pub installed: Vec<Interpreter>,
}

impl fmt::Display for Isolation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let installed: Vec<_> = self
            .installed
            .iter()
            .map(|interpreter| interpreter.title())
            .collect();
        match installed.as_slice() {
            [] => write!(
                formatter,
                "{}, with the linked interpreters only",
                self.backend
            ),
            _ => write!(
                formatter,
                "{}, with the full image ({})",
                self.backend,
                installed.join(", ")
            ),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    #[error(
        "no Docker engine answers ({0}); start one, set DOCKER_HOST, or use `--backend embedded`"
    )]
    NoDocker(String),
    #[error("Docker refused: {0}")]
    Docker(String),
    #[error("the image did not build: {0}")]
    Build(String),
    #[error("the runner is version {found}, not {wanted}; run `sentinelsandbox images build`")]
    Stale { found: String, wanted: &'static str },
    #[error("the runner did not answer in time")]
    Silent,
    #[error(
        "there is no image with a shell; run `sentinelsandbox images build --full`, or give --image"
    )]
    NoShell,
    #[error("the runner failed: {0}")]
    Runner(String),
}

impl From<std::io::Error> for SandboxError {
    fn from(error: std::io::Error) -> Self {
        Self::Runner(error.to_string())
    }
}

impl From<bollard::errors::Error> for SandboxError {
    fn from(error: bollard::errors::Error) -> Self {
        Self::Docker(error.to_string())
    }
}
