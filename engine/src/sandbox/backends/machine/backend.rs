//! Launches a spec as a virtual machine.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use sentinelsandbox_fixtures::runner;
use sentinelsandbox_protocol::machine::{Accelerator, MEMORY_MB};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{link, start};
use crate::sandbox::backend::{Backend, Capabilities, Streams};
use crate::sandbox::channel::Channel;
use crate::sandbox::error::SandboxError;
use crate::sandbox::qemu;
use crate::sandbox::spec::{EntryPoint, RunnerTask, SandboxSpec};

const KVM_TRIAL_WAIT: Duration = Duration::from_secs(10);

pub struct MachineBackend {
    /// The backend whose containers hold QEMU. Its image has the guest.
    host: Box<dyn Backend>,
    /// The command that starts this executable, in the guest as in the container.
    executable: Vec<String>,
    accelerator: Accelerator,
}

impl MachineBackend {
    /// A backend that uses KVM if a guest answers with it, and otherwise emulation.
    pub async fn inside(host: Box<dyn Backend>) -> Result<Self, SandboxError> {
        let image = host.product_image().unwrap_or_default();
        let mut executable = host.describe_image(image).await?.entry_point;
        executable.retain(|word| ![runner::ENTRY, runner::IN_CONTAINER].contains(&word.as_str()));
        let mut backend = Self {
            host,
            executable,
            accelerator: Accelerator::Kvm,
        };
        if !qemu::may_have_kvm() || !backend.passes_trial().await {
            backend.accelerator = Accelerator::Emulation;
        }
        Ok(backend)
    }

    async fn passes_trial(&self) -> bool {
        let spec = SandboxSpec::hardened(EntryPoint::Runner(RunnerTask::ShowKernel), MEMORY_MB);
        let Ok(streams) = self.launch(&spec).await else {
            return false;
        };
        let mut channel = Channel::new(streams, TaskTracker::new());
        let answer = timeout(KVM_TRIAL_WAIT, channel.greeting::<String>()).await;
        channel.close().await;
        matches!(answer, Ok(Ok(_)))
    }
}

#[async_trait]
impl Backend for MachineBackend {
    fn name(&self) -> &'static str {
        match self.accelerator {
            Accelerator::Emulation => "vm-emulated",
            Accelerator::Kvm => "vm-kvm",
        }
    }

    fn product_image(&self) -> Option<&str> {
        self.host.product_image()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_container: true,
            offers_own_kernel: true,
            has_own_kernel: true,
            pod: None,
        }
    }

    async fn launch(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError> {
        let mut folder = None;
        if let Some(shown) = spec.shown_folder.clone() {
            let packing = tokio::task::spawn_blocking(move || start::pack(&shown.source));
            folder = Some(packing.await.map_err(io::Error::other)??);
        }
        let start = start::describe(spec, &self.executable)?;
        let mut container = qemu::container(RunnerTask::Monitor(self.accelerator));
        container.limits.lifetime = spec.limits.lifetime;

        let start_json = serde_json::to_vec(&start).map_err(io::Error::other)?;
        let streams = self.host.launch(&container).await?;
        Ok(link::open(streams, start_json, folder))
    }

    async fn host_kernel(&self) -> Result<Option<String>, SandboxError> {
        self.host.host_kernel().await
    }

    async fn check(&self) -> Result<(), SandboxError> {
        self.host.check().await
    }

    async fn remove_abandoned(&self) -> Result<usize, SandboxError> {
        self.host.remove_abandoned().await
    }
}
