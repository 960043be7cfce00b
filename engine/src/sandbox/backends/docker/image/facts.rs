//! What an image says of how it is meant to run.

use bollard::Docker;
use bollard::errors::Error::DockerResponseServerError;

use crate::neutralise;
use crate::sandbox::backend::ImageFacts;
use crate::sandbox::error::SandboxError;

/// The facts of a local image. None is ever pulled.
pub async fn facts_of(client: &Docker, name: &str) -> Result<ImageFacts, SandboxError> {
    let image = match client.inspect_image(name).await {
        Err(DockerResponseServerError {
            status_code: 404, ..
        }) => return Err(SandboxError::NoImage(neutralise(name))),
        other => other?,
    };
    let config = image.config.unwrap_or_default();
    let entry_point = config.entrypoint.unwrap_or_default();
    let variables = config.env.unwrap_or_default();
    let variables = variables
        .iter()
        .filter_map(|variable| variable.split_once('='));
    let ports = config.exposed_ports.unwrap_or_default();
    let mut ports: Vec<u16> = ports
        .iter()
        .filter_map(|port| port.strip_suffix("/tcp")?.parse().ok())
        .collect();
    ports.sort_unstable();
    Ok(ImageFacts {
        id: image.id.unwrap_or_else(|| name.to_owned()),
        command: [entry_point.clone(), config.cmd.unwrap_or_default()].concat(),
        entry_point,
        environment: variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
        working_folder: config
            .working_dir
            .filter(|folder| !folder.is_empty())
            .unwrap_or("/".to_owned()),
        user: config.user.unwrap_or_default(),
        volumes: config.volumes.unwrap_or_default(),
        ports,
    })
}
