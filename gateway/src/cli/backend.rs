//! The `--backend` flag, which every command that starts sandboxes takes.

use clap::{Args, ValueEnum};
use sentinelsandbox_engine::BackendChoice;

use crate::settings::Settings;

/// The choice of backend.
#[derive(Args)]
pub struct BackendFlag {
    /// Where replays run [default: auto, which is docker if an engine answers]
    #[arg(long, env = "SENTINEL_BACKEND")]
    backend: Option<Backend>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    Auto,
    Docker,
    Embedded,
    Kubernetes,
}

impl BackendFlag {
    /// The settings, with the flag's backend if it was given.
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings.sandbox.backend = match self.backend {
            None => settings.sandbox.backend,
            Some(Backend::Auto) => BackendChoice::Auto,
            Some(Backend::Docker) => BackendChoice::Docker,
            Some(Backend::Embedded) => BackendChoice::Embedded,
            Some(Backend::Kubernetes) => BackendChoice::Kubernetes,
        };
        settings
    }
}
