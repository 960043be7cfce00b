//! Shows a container folders of images other than its own, or at other paths than their own.
//!
//! Docker fills a new volume with what the image has where it is mounted. So a container that is
//! never started *lends* its volumes, and the image that runs stays exactly the one that was named.

use std::collections::BTreeMap;
use std::time::Duration;

use bollard::Docker;
use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions};

use super::abandoned;
use super::container::Container;
use crate::sandbox::error::SandboxError;
use crate::sandbox::spec::BorrowedFolder;

/// The lenders of one container, and how that container mounts their volumes.
#[derive(Default)]
pub struct Loan {
    pub lenders: Vec<Container>,
    pub mounts: Vec<Mount>,
}

impl Loan {
    /// Makes a lender for each image that a folder is borrowed from.
    pub async fn of(
        client: &Docker,
        folders: &[BorrowedFolder],
        installation: &str,
        lifetime: Duration,
    ) -> Result<Self, SandboxError> {
        let mut by_image: BTreeMap<&str, Vec<&BorrowedFolder>> = BTreeMap::new();
        for folder in folders {
            by_image.entry(&folder.image).or_default().push(folder);
        }
        let mut loan = Self::default();
        for (image, folders) in by_image {
            let mut lender = describe_lender(image, &folders);
            lender.labels = Some(abandoned::labels_of_unstarted(installation, lifetime));
            if let Err(error) = loan.add(client, lender, &folders).await {
                for lender in loan.lenders {
                    lender.discard().await;
                }
                return Err(error);
            }
        }
        Ok(loan)
    }

    async fn add(
        &mut self,
        client: &Docker,
        lender: ContainerCreateBody,
        folders: &[&BorrowedFolder],
    ) -> Result<(), SandboxError> {
        let id = client.create_container(None, lender).await?.id;
        self.lenders.push(Container::with_files(client, id.clone()));
        let volumes = client
            .inspect_container(&id, None)
            .await?
            .mounts
            .unwrap_or_default();
        for folder in folders {
            let volume = volumes
                .iter()
                .find(|volume| volume.destination.as_ref() == Some(&folder.source));
            let name = volume.and_then(|volume| volume.name.clone());
            let name = name.ok_or_else(|| {
                SandboxError::Docker(format!("it made no volume for {}", folder.source))
            })?;
            self.mounts.push(Mount {
                typ: Some(MountType::VOLUME),
                source: Some(name),
                target: Some(folder.target.clone()),
                read_only: Some(true),
                volume_options: Some(MountVolumeOptions {
                    no_copy: Some(true),
                    ..Default::default()
                }),
                ..Default::default()
            });
        }
        Ok(())
    }
}

fn describe_lender(image: &str, folders: &[&BorrowedFolder]) -> ContainerCreateBody {
    let new_volume = |folder: &&BorrowedFolder| Mount {
        typ: Some(MountType::VOLUME),
        target: Some(folder.source.clone()),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.to_owned()),
        // Should anyone start it, there is nothing to run.
        entrypoint: Some(vec!["/nonexistent".to_owned()]),
        host_config: Some(HostConfig {
            network_mode: Some("none".to_owned()),
            mounts: Some(folders.iter().map(new_volume).collect()),
            ..Default::default()
        }),
        ..Default::default()
    }
}
