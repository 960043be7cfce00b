//! One container, from its creation to its removal.

use std::io;
use std::sync::Once;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error::DockerResponseServerError;
use bollard::models::{ChangeType, ContainerCreateBody};
use bollard::query_parameters::{
    AttachContainerOptions, RemoveContainerOptions, ResizeContainerTTYOptions,
};
use futures_util::TryStreamExt;
use sentinelsandbox_protocol::analysis::{Change, ChangeKind};
use tokio::time::{sleep, timeout};
use tokio_util::io::StreamReader;

use super::client::{ANSWER_WAIT, no_docker};
use crate::neutralise;
use crate::sandbox::backend::{Control, Reader, Streams, Writer};
use crate::sandbox::error::SandboxError;

/// How long the removal of a container that may hold many files may take.
const WRITABLE_REMOVAL_WAIT: Duration = Duration::from_secs(120);
const REMOVAL_POLL: Duration = Duration::from_millis(20);
const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

/// Creates, attaches and starts a container. Its reader carries standard output and standard error
/// alike. Its lenders are removed with it.
pub async fn launch(
    client: &Docker,
    description: ContainerCreateBody,
    lenders: Vec<Container>,
) -> Result<Streams, SandboxError> {
    let (container, reader, writer) = start(client, description, lenders).await?;
    Ok(Streams {
        reader,
        writer,
        control: Box::new(container),
    })
}

/// Does what [`launch`] does, for a caller that needs the container itself.
pub async fn start(
    client: &Docker,
    description: ContainerCreateBody,
    lenders: Vec<Container>,
) -> Result<(Container, Reader, Writer), SandboxError> {
    let host = description.host_config.as_ref();
    let has_writable_root = host.is_some_and(|host| host.readonly_rootfs == Some(false));
    let created = match client.create_container(None, description).await {
        Ok(created) => created,
        Err(error) => {
            for lender in lenders {
                lender.discard().await;
            }
            return Err(error.into());
        }
    };
    report_once(&created.warnings);
    let mut container = if has_writable_root || !lenders.is_empty() {
        Container::with_files(client, created.id)
    } else {
        Container::new(client, created.id)
    };
    container.lenders = lenders;

    let attached = match container.attach_and_start().await {
        Ok(attached) => attached,
        Err(error) => {
            container.discard().await;
            return Err(error);
        }
    };
    let output = attached.output.map_ok(LogOutput::into_bytes);
    let reader = StreamReader::new(output.map_err(io::Error::other));
    Ok((container, Box::pin(reader), attached.input))
}

/// Logs the warnings in which an engine says that it has dropped a limit. Every container gets the
/// same ones.
fn report_once(warnings: &[String]) {
    static REPORTED: Once = Once::new();
    if !warnings.is_empty() {
        let warnings = neutralise(&warnings.join(" "));
        REPORTED.call_once(|| tracing::warn!("the engine warns: {warnings} Run `doctor`."));
    }
}

/// A container that has been created.
pub struct Container {
    client: Docker,
    id: String,
    removal_wait: Duration,
    /// The containers whose volumes it mounts.
    lenders: Vec<Container>,
}

impl Container {
    pub fn new(client: &Docker, id: String) -> Self {
        Self {
            client: client.clone(),
            id,
            removal_wait: ANSWER_WAIT,
            lenders: Vec::new(),
        }
    }

    /// A container that may hold many files, and so take long to remove.
    pub fn with_files(client: &Docker, id: String) -> Self {
        Self {
            removal_wait: WRITABLE_REMOVAL_WAIT,
            ..Self::new(client, id)
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Removes the container, and only logs a failure, since a worker will find it abandoned later.
    pub async fn discard(self) {
        if let Err(error) = self.remove_in_time().await {
            tracing::warn!(container = self.id, %error, "a container was not removed");
        }
    }

    /// Attaches first, so that none of the output is lost.
    async fn attach_and_start(&self) -> Result<AttachContainerResults, SandboxError> {
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self
            .client
            .attach_container(&self.id, Some(options))
            .await?;
        self.client.start_container(&self.id, None).await?;
        Ok(attached)
    }

    async fn remove_in_time(&self) -> Result<(), SandboxError> {
        // A volume is removed with its lender only once nothing else mounts it.
        for container in std::iter::once(self).chain(&self.lenders) {
            let removed = timeout(container.removal_wait, container.remove_with_volumes()).await;
            removed.map_err(no_docker)??;
        }
        Ok(())
    }

    async fn remove_with_volumes(&self) -> Result<(), SandboxError> {
        loop {
            let options = RemoveContainerOptions {
                force: true,
                v: true,
                ..Default::default()
            };
            match self.client.remove_container(&self.id, Some(options)).await {
                Ok(()) => return Ok(()),
                // A container that has ended removes itself, and may be doing so now.
                Err(DockerResponseServerError {
                    status_code: NOT_FOUND,
                    ..
                }) => return Ok(()),
                Err(DockerResponseServerError {
                    status_code: CONFLICT,
                    ..
                }) => {
                    sleep(REMOVAL_POLL).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

#[async_trait]
impl Control for Container {
    async fn resize_terminal(&self, rows: u16, columns: u16) -> Result<(), SandboxError> {
        let size = ResizeContainerTTYOptions {
            h: rows.into(),
            w: columns.into(),
        };
        Ok(self.client.resize_container_tty(&self.id, size).await?)
    }

    async fn changes(&self) -> Result<Vec<Change>, SandboxError> {
        let listed = self.client.container_changes(&self.id).await?;
        let mut changes = Vec::new();
        for change in listed.unwrap_or_default() {
            let kind = match change.kind {
                ChangeType::_0 => ChangeKind::Modified,
                ChangeType::_1 => ChangeKind::Added,
                ChangeType::_2 => ChangeKind::Deleted,
            };
            changes.push(Change {
                kind,
                path: change.path,
                sha256: None,
            });
        }
        Ok(changes)
    }

    async fn remove(self: Box<Self>) -> Result<(), SandboxError> {
        self.remove_in_time().await
    }
}
