//! The backends, and the choice between them.
//!
//! A new backend is a module here that implements [`Backend`], and an arm in [`choose`].

pub(super) mod docker;
mod embedded;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod machine;

use std::path::{Path, PathBuf};

use super::backend::Backend;
use super::error::SandboxError;
use super::settings::{BackendChoice, SandboxSettings};
use docker::DockerBackend;
use embedded::EmbeddedBackend;
use machine::MachineBackend;

/// The backend that the settings ask for, ready to start `runner`, which is this executable.
pub async fn choose(
    settings: &SandboxSettings,
    runner: PathBuf,
) -> Result<Box<dyn Backend>, SandboxError> {
    let docker = match settings.backend {
        BackendChoice::Embedded => None,
        BackendChoice::Kubernetes => return pods(settings, &runner).await,
        BackendChoice::Docker => Some(DockerBackend::connect(settings).await?),
        BackendChoice::Auto => DockerBackend::connect(settings).await.ok(),
    };
    match docker {
        Some(docker) => Ok(Box::new(docker.with_product_image(&runner).await?)),
        None => Ok(Box::new(EmbeddedBackend::new(runner))),
    }
}

#[cfg(feature = "kubernetes")]
async fn pods(settings: &SandboxSettings, runner: &Path) -> Result<Box<dyn Backend>, SandboxError> {
    Ok(Box::new(
        kubernetes::KubernetesBackend::connect(settings, runner).await?,
    ))
}

#[cfg(not(feature = "kubernetes"))]
async fn pods(_: &SandboxSettings, _: &Path) -> Result<Box<dyn Backend>, SandboxError> {
    let lack = "this executable was built without the `kubernetes` feature";
    Err(SandboxError::Unsupported(lack.to_owned()))
}

/// A backend for other images' programs. It builds no image, and cannot start this executable.
pub async fn for_commands(settings: &SandboxSettings) -> Result<Box<dyn Backend>, SandboxError> {
    Ok(Box::new(DockerBackend::connect(settings).await?))
}

/// The backend whose sandboxes are virtual machines.
pub async fn machines(settings: &SandboxSettings) -> Result<Box<dyn Backend>, SandboxError> {
    let docker = DockerBackend::connect(settings).await?;
    let host = docker.with_machine_image().await?;
    Ok(Box::new(MachineBackend::inside(Box::new(host)).await?))
}
