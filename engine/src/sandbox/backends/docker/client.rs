//! The connection to a Docker engine.

use std::fmt::Display;
use std::time::Duration;

use bollard::Docker;
use tokio::time::timeout;

use crate::sandbox::error::SandboxError;

/// How long an engine may take over a simple request before it counts as away.
pub const ANSWER_WAIT: Duration = Duration::from_secs(5);

/// Connects to the engine that `DOCKER_HOST` names, or to the local one.
pub async fn connect() -> Result<Docker, SandboxError> {
    let client = Docker::connect_with_defaults().map_err(no_docker)?;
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
