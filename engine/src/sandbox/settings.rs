//! The `[sandbox]` settings.

use std::net::IpAddr;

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
    /// Pods. It needs the `kubernetes` feature, an image, and [`KubernetesSettings`].
    Kubernetes,
}

/// Where the `kubernetes` backend starts its pods.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct KubernetesSettings {
    /// A namespace for sandboxes alone, whose network policy denies all traffic.
    pub namespace: Option<String>,
    /// This process's address on the cluster's network. Each pod must fail to reach it there.
    pub worker_address: Option<IpAddr>,
    /// Secrets in that namespace with which nodes pull the image.
    pub pull_secrets: Vec<String>,
    /// The labels of the nodes for sandboxes, each as `key=value`. Equal taints are tolerated.
    pub nodes: Vec<String>,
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
    /// A Docker runtime, such as `runsc`, or a Kubernetes runtime class.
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
    /// What the `kubernetes` backend needs.
    pub kubernetes: KubernetesSettings,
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
            kubernetes: KubernetesSettings::default(),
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
