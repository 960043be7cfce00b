//! The connection to a Docker engine.

use std::fmt::Display;
use std::time::Duration;

use bollard::Docker;
use tokio::time::timeout;

use crate::sandbox::error::SandboxError;

/// How long an engine may take over a simple request before it counts as away.
pub const ANSWER_WAIT: Duration = Duration::from_secs(5);
const SYSTEM_ENGINE: &str = "unix:///var/run/docker.sock";

/// Connects to the engine that `DOCKER_HOST` names, or else to the system's or the user's own.
pub async fn connect() -> Result<Docker, SandboxError> {
    if let Some(host) = variable("DOCKER_HOST") {
        let is_network = !host.starts_with("unix://");
        if host.starts_with("ssh://") || (is_network && variable("DOCKER_TLS_VERIFY").is_some()) {
            return Err(no_docker(
                "SSH and TLS are not supported, so forward the engine's socket to this machine",
            ));
        }
        return connect_to(&host).await;
    }
    let system = connect_to(SYSTEM_ENGINE).await;
    if system.is_err()
        && let Some(folder) = variable("XDG_RUNTIME_DIR")
        && let Ok(rootless) = connect_to(&format!("unix://{folder}/docker.sock")).await
    {
        return Ok(rootless);
    }
    system
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

async fn connect_to(host: &str) -> Result<Docker, SandboxError> {
    let client = Docker::connect_with_host(host).map_err(no_docker)?;
    let negotiated = timeout(ANSWER_WAIT, client.negotiate_version()).await;
    negotiated.map_err(no_docker)?.map_err(no_docker)
}

/// The error for an engine that does not answer.
pub fn no_docker(cause: impl Display) -> SandboxError {
    SandboxError::NoDocker(cause.to_string())
}

impl From<bollard::errors::Error> for SandboxError {
    fn from(error: bollard::errors::Error) -> Self {
        Self::Docker(error.to_string())
    }
}
