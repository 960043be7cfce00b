//! Adds the guest's snapshots to a virtual machine's image.
//!
//! A step of a Dockerfile cannot be given the KVM device. So each snapshot is saved by a container,
//! which is then committed.

use bollard::Docker;
use bollard::models::ContainerConfig;
use bollard::query_parameters::{CommitContainerOptions, TagImageOptions};
use sentinelsandbox_protocol::machine::Accelerator;
use tokio::io::AsyncReadExt;

use crate::neutralise;
use crate::sandbox::backend::Reader;
use crate::sandbox::backends::docker::config::{self, Placement};
use crate::sandbox::backends::docker::container::{self, Container};
use crate::sandbox::backends::docker::traits::EngineTraits;
use crate::sandbox::error::SandboxError;
use crate::sandbox::qemu;
use crate::sandbox::spec::{RunnerTask, Storage};

const LONGEST_OUTCOME: u64 = 64 << 10;

/// Adds the snapshot for emulation, and one for KVM if a guest boots with it, and tags the result.
pub async fn add(
    client: &Docker,
    image: &str,
    tag: &str,
    mut progress: impl FnMut(&str),
) -> Result<(), SandboxError> {
    progress("Booting the guest\n");
    let mut image = with_snapshot(client, image, Accelerator::Emulation).await?;
    if qemu::may_have_kvm() {
        match with_snapshot(client, &image, Accelerator::Kvm).await {
            Ok(with_both) => image = with_both,
            Err(SandboxError::Build(why)) => progress(&format!(
                "KVM failed its trial, so the guest will be emulated ({why})\n"
            )),
            Err(error) => progress(&format!("KVM cannot be tried: {error}\n")),
        }
    }
    let (repository, version) = tag.split_once(':').unwrap_or((tag, "latest"));
    let name = TagImageOptions {
        repo: Some(repository.to_owned()),
        tag: Some(version.to_owned()),
    };
    Ok(client.tag_image(&image, Some(name)).await?)
}

/// The id of a new image, which is this one with a snapshot more.
async fn with_snapshot(
    client: &Docker,
    image: &str,
    accelerator: Accelerator,
) -> Result<String, SandboxError> {
    let mut spec = qemu::container(RunnerTask::SaveSnapshot(accelerator));
    spec.storage = Storage::WritableCopy;
    let placement = Placement {
        image,
        executable: Vec::new(),
        runtime: None,
        has_own_kernel: false,
        installation: "",
        engine: EngineTraits::of(client).await?,
        borrowed: Vec::new(),
    };
    let description = config::describe(&spec, placement);
    let (container, reader, _writer) = container::start(client, description, Vec::new()).await?;
    let committed = commit_once_saved(client, &container, reader).await;
    container.discard().await;
    committed
}

async fn commit_once_saved(
    client: &Docker,
    container: &Container,
    reader: Reader,
) -> Result<String, SandboxError> {
    let mut said = Vec::new();
    reader.take(LONGEST_OUTCOME).read_to_end(&mut said).await?;
    let outcome: Result<(), String> = serde_json::from_slice(&said)
        .unwrap_or_else(|_| Err(String::from_utf8_lossy(&said).into_owned()));
    outcome.map_err(|why| SandboxError::Build(neutralise(&why)))?;

    let options = CommitContainerOptions {
        container: Some(container.id().to_owned()),
        pause: false,
        ..Default::default()
    };
    let committed = client.commit_container(options, ContainerConfig::default());
    Ok(committed.await?.id)
}
