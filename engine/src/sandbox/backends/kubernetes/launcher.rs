//! Starts a pod, and hands it over only once it has shown that its network is closed.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachedProcess;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::abandoned::{TIME_TO_START, phase_of};
use super::manifest::{RELAY_CONTAINER, Template};
use super::pods::Pods;
use crate::neutralise;
use crate::sandbox::backend::{Control, Reader, Streams};
use crate::sandbox::error::SandboxError;
use crate::sandbox::spec::SandboxSpec;

const POLL: Duration = Duration::from_millis(150);
const PROOF_WAIT: Duration = Duration::from_secs(60);
const LONGEST_PROOF: u64 = 1000;
/// The reasons for waiting that mean a fault. A node would go on trying for minutes.
const FAULTS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
];
const OPEN_NETWORK: &str = "a sandbox reached this worker, so none is used. The cluster's network \
    plugin must enforce network policies, and one must deny all traffic in the sandboxes' namespace";

pub struct Launcher {
    pub pods: Pods,
    pub template: Template,
}

/// A pod that is ready for its first message.
pub struct Launched {
    pub streams: Streams,
    /// The digest of the image that its node has used.
    pub image_id: String,
}

/// A pod of this worker's. One that is dropped while it starts is removed in the background.
struct OwnPod {
    pods: Pods,
    name: String,
    /// The connection to the relay, which closes when this is dropped.
    relay: Option<AttachedProcess>,
    is_removed: bool,
}

impl Launcher {
    pub async fn launch(&self, spec: &SandboxSpec) -> Result<Launched, SandboxError> {
        let name = format!("sandbox-{}", uuid::Uuid::new_v4().simple());
        let manifest = self.template.describe(&name, spec)?;
        let mut pod = Box::new(OwnPod {
            pods: self.pods.clone(),
            name,
            relay: None,
            is_removed: false,
        });
        match self.start(&manifest, &mut pod).await {
            Ok((reader, image_id)) => {
                let writer = pod.relay.as_mut().and_then(AttachedProcess::stdin);
                let streams = Streams {
                    reader,
                    writer: Box::pin(writer.ok_or(SandboxError::Silent)?),
                    control: pod,
                };
                Ok(Launched { streams, image_id })
            }
            Err(error) => {
                // If the API server is away, a sweep finds the pod later.
                let _ = pod.remove().await;
                Err(error)
            }
        }
    }

    /// Returns the sandbox's output, and its image's digest.
    async fn start(
        &self,
        manifest: &Pod,
        pod: &mut OwnPod,
    ) -> Result<(Reader, String), SandboxError> {
        // It need not accept: the kernel completes a connection by itself.
        let address = self.template.worker_address;
        let listener = TcpListener::bind((address, 0)).await.map_err(|error| {
            let why = format!("`sandbox.kubernetes.worker_address` is not this worker's: {error}");
            SandboxError::Kubernetes(why)
        })?;
        self.pods.create(manifest).await?;
        let running = self.once_running(&pod.name).await?;

        let command = self.template.relay(listener.local_addr()?);
        let relay = self.pods.exec(&pod.name, RELAY_CONTAINER, command).await?;
        let output = pod.relay.insert(relay).stdout();
        let mut reader: Reader = Box::pin(BufReader::new(output.ok_or(SandboxError::Silent)?));
        let mut proof = String::new();
        let mut first_line = reader.as_mut().take(LONGEST_PROOF);
        let read = timeout(PROOF_WAIT, first_line.read_line(&mut proof)).await;
        read.map_err(|_| SandboxError::Silent)??;
        match proof.trim() {
            "true" => Ok((reader, image_id_of(&running))),
            "false" => Err(SandboxError::Kubernetes(OPEN_NETWORK.to_owned())),
            words => Err(SandboxError::Kubernetes(format!(
                "a pod's relay did not start: {}",
                neutralise(words)
            ))),
        }
    }

    async fn once_running(&self, name: &str) -> Result<Pod, SandboxError> {
        let began = Instant::now();
        loop {
            sleep(POLL).await;
            let pod = self.pods.get(name).await?;
            let (reason, message) = hindrance_of(&pod);
            let has_failed = FAULTS.contains(&reason.as_str()) || began.elapsed() > TIME_TO_START;
            match phase_of(&pod) {
                "Running" => return Ok(pod),
                "Pending" if !has_failed => {}
                _ => {
                    let why = format!("a pod did not start: {reason} {message}");
                    return Err(SandboxError::Kubernetes(neutralise(why.trim_end())));
                }
            }
        }
    }
}

/// Why a pod is not running, as a word and a sentence.
fn hindrance_of(pod: &Pod) -> (String, String) {
    let status = pod.status.clone().unwrap_or_default();
    let first = status.container_statuses.into_iter().flatten().next();
    let state = first.and_then(|it| it.state).unwrap_or_default();
    let mut conditions = status.conditions.into_iter().flatten();
    let (reason, message) = if let Some(waiting) = state.waiting {
        (waiting.reason, waiting.message)
    } else if let Some(ended) = state.terminated {
        let advice = "is its image from this release's `images build`?".to_owned();
        (ended.reason, ended.message.or(Some(advice)))
    } else if let Some(unmet) = conditions.find(|it| it.status == "False") {
        (unmet.reason, unmet.message)
    } else {
        (status.reason, status.message)
    };
    (reason.unwrap_or_default(), message.unwrap_or_default())
}

/// A node names the image as `repository@digest`, or by the digest alone.
fn image_id_of(pod: &Pod) -> String {
    let mut containers = pod
        .status
        .iter()
        .flat_map(|it| it.container_statuses.iter().flatten());
    let named = containers.next().map_or("", |it| &it.image_id);
    named.rsplit('@').next().unwrap_or_default().to_owned()
}

#[async_trait]
impl Control for OwnPod {
    async fn remove(mut self: Box<Self>) -> Result<(), SandboxError> {
        self.relay = None;
        self.is_removed = true;
        self.pods.delete(&self.name).await
    }
}

impl Drop for OwnPod {
    fn drop(&mut self) {
        if !self.is_removed
            && let Ok(runtime) = Handle::try_current()
        {
            let (pods, name) = (self.pods.clone(), self.name.clone());
            runtime.spawn(async move { pods.delete(&name).await });
        }
    }
}
