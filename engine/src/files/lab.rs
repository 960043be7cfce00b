//! A disposable shell in a hardened container.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use bollard::models::{ChangeType, Mount, MountBindOptions, MountType, ResourcesUlimits};
use bollard::query_parameters::{
    AttachContainerOptions, RemoveContainerOptions, ResizeContainerTTYOptions,
};
use futures_util::TryStreamExt;
use sentinelsandbox_protocol::analysis::{Change, ChangeKind};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::neutralise;
use crate::sandbox::{SandboxError, SandboxSettings, container, docker, image};

const MOUNT_POINT: &str = "/mnt";
const SHELL: &str = "command -v bash >/dev/null && exec bash; exec sh";
/// After this, a worker takes the lab for abandoned.
const LONGEST_SESSION: Duration = Duration::from_hours(24);
const LARGEST_FILE: i64 = 1 << 30;

/// A container that has been made. [`Lab::close`] removes it.
pub struct Lab {
    client: Docker,
    id: String,
}

impl Lab {
    /// `folder` appears at `/mnt`, read-only. Without an `image`, the full sandbox image is used.
    pub async fn create(
        settings: &SandboxSettings,
        image: Option<&str>,
        folder: Option<&Path>,
        has_terminal: bool,
    ) -> Result<Self, SandboxError> {
        let client = docker::connect().await?;
        let image = match image {
            Some(image) => image.to_owned(),
            None => image::any_full(&client)
                .await?
                .ok_or(SandboxError::NoShell)?,
        };
        let mut specification = container::specification(&image, settings);
        specification.entrypoint = Some(["/bin/sh", "-c", SHELL].map(str::to_owned).to_vec());
        specification.env = Some(vec![
            "HOME=/tmp".to_owned(),
            "HISTFILE=".to_owned(),
            "TERM=xterm".to_owned(),
        ]);
        specification.working_dir = Some("/tmp".to_owned());
        specification.hostname = Some("lab".to_owned());
        specification.tty = Some(has_terminal);
        let term = (
            container::ENDS_WITHIN.label.to_owned(),
            LONGEST_SESSION.as_secs().to_string(),
        );
        specification.labels.get_or_insert_default().extend([term]);
        let host = specification.host_config.get_or_insert_default();
        // Docker lists changes only in a container's own layer, and only while the container exists.
        (host.readonly_rootfs, host.tmpfs, host.auto_remove) = (Some(false), None, Some(false));
        let (name, most) = (Some("fsize".to_owned()), Some(LARGEST_FILE));
        host.ulimits.get_or_insert_default().push(ResourcesUlimits {
            name,
            soft: most,
            hard: most,
        });
        if let Some(folder) = folder {
            host.mounts = Some(vec![read_only(folder)?]);
            // Its owner can read all of it. Root is never used.
            specification.user = match folder.metadata()?.uid() {
                0 => specification.user,
                owner => Some(format!("{owner}:10001")),
            };
        }
        let id = client.create_container(None, specification).await?.id;
        Ok(Self { client, id })
    }

    /// Starts the shell, and carries its input and output until it exits. `size` is rows and columns.
    pub async fn converse(
        &self,
        mut input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        size: Option<(u16, u16)>,
    ) -> Result<(), SandboxError> {
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let mut shell = self
            .client
            .attach_container(&self.id, Some(options))
            .await?;
        self.client.start_container(&self.id, None).await?;
        if let Some((rows, columns)) = size {
            // A shell that has exited already has no terminal to size.
            let _ = self
                .client
                .resize_container_tty(
                    &self.id,
                    ResizeContainerTTYOptions {
                        h: rows.into(),
                        w: columns.into(),
                    },
                )
                .await;
        }
        let typing = async {
            let _ = tokio::io::copy(&mut input, &mut shell.input).await;
            let _ = shell.input.shutdown().await;
            std::future::pending().await
        };
        let printing = async {
            while let Some(printed) = shell.output.try_next().await? {
                output.write_all(&printed.into_bytes()).await?;
                output.flush().await?;
            }
            Ok(())
        };
        tokio::select! {
            outcome = printing => outcome,
            never = typing => never,
        }
    }

    /// Removes the container with its volumes, and says what had changed in it.
    pub async fn close(self) -> Result<Vec<Change>, SandboxError> {
        let changes = self.client.container_changes(&self.id).await;
        let everything = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        self.client
            .remove_container(&self.id, Some(everything))
            .await?;
        let changes = changes?
            .unwrap_or_default()
            .into_iter()
            .filter(|change| change.path != MOUNT_POINT)
            .map(|change| {
                let kind = match change.kind {
                    ChangeType::_0 => ChangeKind::Modified,
                    ChangeType::_1 => ChangeKind::Added,
                    ChangeType::_2 => ChangeKind::Deleted,
                };
                Change {
                    kind,
                    path: neutralise(&change.path),
                    sha256: None,
                }
            });
        Ok(changes.collect())
    }
}

fn read_only(folder: &Path) -> io::Result<Mount> {
    Ok(Mount {
        typ: Some(MountType::BIND),
        source: Some(folder.canonicalize()?.to_string_lossy().into_owned()),
        target: Some(MOUNT_POINT.to_owned()),
        read_only: Some(true),
        // Mounts below the folder would stay writable.
        bind_options: Some(MountBindOptions {
            non_recursive: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    })
}
