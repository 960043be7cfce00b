//! Launches a spec as a pod, and knows whether that can be done at present.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use kube::api::ListParams;
use sentinelsandbox_fixtures::pod::THREADS_OF_A_NODE;
use tokio::sync::Semaphore;

use super::abandoned;
use super::launcher::Launcher;
use super::manifest::Template;
use super::pods::Pods;
use crate::sandbox::backend::{Backend, Capabilities, PodTraits, Streams};
use crate::sandbox::error::SandboxError;
use crate::sandbox::libraries::{command_in_image, libraries_of};
use crate::sandbox::settings::SandboxSettings;
use crate::sandbox::spec::{EntryPoint, RunnerTask, SandboxSpec};

/// How long a failure counts even though other pods start. The alert that met it asks meanwhile.
const TROUBLE_LASTS: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct KubernetesBackend {
    launcher: Arc<Launcher>,
    /// The digest of the first pod's image, which verdicts name.
    image_id: String,
    /// When and why a pod did not start, unless one has started since.
    trouble: Arc<Mutex<Option<(Instant, String)>>>,
    /// Held by the trial that shows whether the trouble is over.
    trial: Arc<Semaphore>,
}

impl KubernetesBackend {
    /// Removes what dead workers have left, and starts a trial pod to learn its image's digest.
    pub async fn connect(settings: &SandboxSettings, runner: &Path) -> Result<Self, SandboxError> {
        let unset = |name| SandboxError::Kubernetes(format!("set `sandbox.{name}`"));
        let own = &settings.kubernetes;
        let namespace = own
            .namespace
            .as_ref()
            .ok_or(unset("kubernetes.namespace"))?;
        // Every pod has a loopback of its own, so the proof could not fail on that.
        let address = own
            .worker_address
            .filter(|it| !it.is_loopback() && !it.is_unspecified());
        let template = Template {
            settings: settings.clone(),
            image: settings.image.clone().ok_or(unset("image"))?,
            executable: command_in_image(&libraries_of(runner)?),
            worker_address: address.ok_or(SandboxError::Kubernetes(
                "set `sandbox.kubernetes.worker_address` to this worker's address in the cluster"
                    .to_owned(),
            ))?,
        };
        let pods = Pods::connect(namespace).await?;
        abandoned::remove_all(&pods, &settings.installation).await?;

        let launcher = Launcher { pods, template };
        let first = launcher.launch(&trial_spec(settings)).await?;
        first.streams.control.remove().await?;
        Ok(Self {
            launcher: Arc::new(launcher),
            image_id: first.image_id,
            trouble: Arc::default(),
            trial: Arc::new(Semaphore::new(1)),
        })
    }

    async fn launch_from_first_image(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError> {
        let launched = self.launcher.launch(spec).await?;
        let is_pinned = self.launcher.template.image.contains('@');
        if is_pinned || launched.image_id == self.image_id {
            return Ok(launched.streams);
        }
        launched.streams.control.remove().await?;
        Err(SandboxError::Kubernetes(format!(
            "`sandbox.image` was {}, and is {} on a node; name it by its digest",
            self.image_id, launched.image_id
        )))
    }

    /// Starts a trial in the background, unless one is going on.
    fn try_again(&self) {
        let Ok(turn) = Arc::clone(&self.trial).try_acquire_owned() else {
            return;
        };
        let backend = self.clone();
        tokio::spawn(async move {
            backend.make_trial().await;
            drop(turn);
        });
    }

    async fn make_trial(&self) {
        let spec = trial_spec(&self.launcher.template.settings);
        let outcome = self.launch_from_first_image(&spec).await;
        self.take_note(&outcome);
        if let Ok(streams) = outcome {
            let _ = streams.control.remove().await;
        }
    }

    fn take_note(&self, outcome: &Result<Streams, SandboxError>) {
        let why = match outcome {
            Ok(_) => {
                self.trouble()
                    .take_if(|(since, _)| since.elapsed() > TROUBLE_LASTS);
                return;
            }
            Err(SandboxError::Unsupported(_)) => return,
            Err(SandboxError::Kubernetes(why)) => why.clone(),
            Err(error) => error.to_string(),
        };
        *self.trouble() = Some((Instant::now(), why));
    }

    fn trouble(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn trial_spec(settings: &SandboxSettings) -> SandboxSpec {
    SandboxSpec::hardened(
        EntryPoint::Runner(RunnerTask::ShowKernel),
        settings.memory_mb,
    )
}

#[async_trait]
impl Backend for KubernetesBackend {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn product_image(&self) -> Option<&str> {
        Some(&self.image_id)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_container: true,
            offers_own_kernel: false,
            has_own_kernel: false,
            pod: Some(PodTraits {
                engine_address: self.launcher.template.worker_address,
                threads: THREADS_OF_A_NODE,
            }),
        }
    }

    async fn launch(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError> {
        let outcome = self.launch_from_first_image(spec).await;
        // A file's pod is larger. If only that does not fit, alerts must not wait for it.
        if outcome.is_err() && matches!(spec.entry, EntryPoint::Analyser) {
            self.make_trial().await;
        } else {
            self.take_note(&outcome);
        }
        outcome
    }

    /// A worker may not read nodes, so no runtime class counts as a kernel of the sandbox's own.
    async fn host_kernel(&self) -> Result<Option<String>, SandboxError> {
        Ok(None)
    }

    /// It also fails from when a pod does not start until one does. A full quota, a lost image or
    /// an open network is no alert's fault, so alerts must wait, and not use up their tries.
    async fn check(&self) -> Result<(), SandboxError> {
        self.launcher
            .pods
            .list(&ListParams::default().limit(1))
            .await?;
        let trouble = self.trouble().clone();
        let Some((_, why)) = trouble else {
            return Ok(());
        };
        self.try_again();
        Err(SandboxError::Kubernetes(why))
    }

    async fn remove_abandoned(&self) -> Result<usize, SandboxError> {
        let installation = &self.launcher.template.settings.installation;
        abandoned::remove_all(&self.launcher.pods, installation).await
    }
}
