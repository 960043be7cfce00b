//! The backend for production: a hardened, single-use container that gets its plans on standard input.

use std::path::Path;

use async_trait::async_trait;
use bollard::models::ContainerCreateBody;
use tokio::time::timeout;

use super::container::{self, ANSWER_WAIT};
use super::{Backend, Host, SandboxError, SandboxSettings, Streams, image, sweep};

pub struct Docker {
    client: bollard::Docker,
    image: String,
    settings: SandboxSettings,
}

/// The engine that `DOCKER_HOST` names, or the local one.
pub async fn connect() -> Result<bollard::Docker, SandboxError> {
    let unreachable = |error: &dyn std::fmt::Display| SandboxError::NoDocker(error.to_string());
    let client = bollard::Docker::connect_with_defaults().map_err(|error| unreachable(&error))?;
    timeout(ANSWER_WAIT, client.negotiate_version())
        .await
        .map_err(|error| unreachable(&error))?
        .map_err(|error| unreachable(&error))
}

impl Docker {
    pub async fn prepare(
        client: bollard::Docker,
        settings: &SandboxSettings,
        runner: &Path,
    ) -> Result<Self, SandboxError> {
        let image = image::choose(&client, settings.image.as_deref(), runner).await?;
        let docker = Self {
            client,
            image,
            settings: settings.clone(),
        };
        docker.sweep().await?;
        Ok(docker)
    }
}

#[async_trait]
impl Backend for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn host(&self) -> Host<'_> {
        Host::Docker {
            client: &self.client,
            image: &self.image,
            settings: &self.settings,
        }
    }

    fn is_single_use(&self) -> bool {
        true
    }

    async fn launch(&self, arguments: &[&str]) -> Result<Streams, SandboxError> {
        let cmd = Some(
            arguments
                .iter()
                .map(|argument| (*argument).to_owned())
                .collect(),
        );
        let specification = ContainerCreateBody {
            cmd,
            ..container::specification(&self.image, &self.settings)
        };
        container::launch(&self.client, specification).await
    }

    async fn sweep(&self) -> Result<usize, SandboxError> {
        sweep::sweep(&self.client, &self.settings.installation).await
    }

    async fn check(&self) -> Result<(), SandboxError> {
        let inspected = timeout(ANSWER_WAIT, self.client.inspect_image(&self.image)).await;
        Ok(inspected
            .map_err(|error| SandboxError::NoDocker(error.to_string()))?
            .map(drop)?)
    }
}
