//! Builds an image around this executable.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use bollard::Docker;
use bollard::errors::Error as DockerError;
use bollard::query_parameters::BuildImageOptions;
use futures_util::TryStreamExt;
use sentinelsandbox_fixtures::{DOCKERFILE, MACHINE_DOCKERFILE, MACHINE_SCRIPTS, runner};
use sentinelsandbox_protocol::classes;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::identity::{ImageIdentity, ImageKind, KIND_LABEL};
use super::snapshots;
use crate::sandbox::backends::docker::client;
use crate::sandbox::error::SandboxError;
use crate::sandbox::libraries::{CLOSED_FOLDER, command_in_image, libraries_of};

const BUILD_WAIT: Duration = Duration::from_secs(1800);
const MINIMAL_RECIPE: &str = "FROM scratch\nCOPY runner /runner\n";

/// Builds an image around `runner`, passes Docker's output to `progress`, and returns the image's
/// tag.
///
/// `runner` is this executable, or one from the same build. An engine of the same version and build
/// profile then uses the image without being told to.
pub async fn build_image(
    kind: &ImageKind,
    runner: &Path,
    progress: impl FnMut(&str),
) -> Result<String, SandboxError> {
    build_image_in(None, kind, runner, progress).await
}

/// Does what [`build_image`] does, for engines with this
/// [`image_namespace`](crate::SandboxSettings::image_namespace).
pub async fn build_image_in(
    namespace: Option<&str>,
    kind: &ImageKind,
    runner: &Path,
    progress: impl FnMut(&str),
) -> Result<String, SandboxError> {
    let identity = ImageIdentity::own(namespace)?;
    build(&client::connect().await?, &identity, kind, runner, progress).await
}

/// Builds an image, and returns its tag.
pub async fn build(
    client: &Docker,
    identity: &ImageIdentity,
    kind: &ImageKind,
    runner: &Path,
    mut progress: impl FnMut(&str),
) -> Result<String, SandboxError> {
    let recipe = match kind {
        ImageKind::Minimal => MINIMAL_RECIPE,
        ImageKind::Full { .. } => DOCKERFILE,
        ImageKind::VirtualMachine { .. } => MACHINE_DOCKERFILE,
    };
    let labels = label_list(identity, kind);
    let runner = runner.to_owned();
    let context = tokio::task::spawn_blocking(move || context(recipe, &labels, &runner));
    let context = context.await.map_err(io::Error::other)??;

    let tag = identity.tag(kind.name());
    let is_machine = matches!(kind, ImageKind::VirtualMachine { .. });
    let mut options = BuildImageOptions {
        // A machine's image gets its tag, and so is chosen, only once it has its snapshots.
        t: (!is_machine).then(|| tag.clone()),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    if let ImageKind::Full { base } | ImageKind::VirtualMachine { base } = kind {
        options.buildargs = Some(HashMap::from([("BASE".to_owned(), base.clone())]));
    }
    let client = client.clone().with_timeout(BUILD_WAIT);
    let mut steps = client.build_image(options, None, Some(bollard::body_full(context.into())));
    let mut image_id = String::new();
    while let Some(step) = steps.try_next().await.map_err(build_failure)? {
        progress(step.stream.as_deref().unwrap_or_default());
        if let Some(id) = step.aux.and_then(|built| built.id) {
            image_id = id;
        }
    }
    if is_machine {
        snapshots::add(&client, &image_id, &tag, progress).await?;
    }
    Ok(tag)
}

/// Writes an image as an archive, which `docker load`, `ctr images import` and `skopeo copy` read.
pub async fn save_image(tag: &str, mut file: impl AsyncWrite + Unpin) -> Result<(), SandboxError> {
    let client = client::connect().await?.with_timeout(BUILD_WAIT);
    let mut pieces = client.export_image(tag);
    while let Some(piece) = pieces.try_next().await? {
        let written = file.write_all(&piece).await;
        written.map_err(|error| SandboxError::Build(error.to_string()))?;
    }
    Ok(file.flush().await?)
}

/// The command that starts the executable in one of these images, without the runner's arguments.
pub async fn executable_in(client: &Docker, image: &str) -> Result<Vec<String>, SandboxError> {
    let config = client
        .inspect_image(image)
        .await?
        .config
        .unwrap_or_default();
    let as_runner = config.entrypoint.unwrap_or_default();
    Ok(as_runner
        .into_iter()
        .take_while(|word| word != runner::ENTRY)
        .collect())
}

fn build_failure(error: DockerError) -> SandboxError {
    match error {
        DockerError::DockerStreamError { error } => SandboxError::Build(error),
        other => SandboxError::Build(other.to_string()),
    }
}

/// An image's labels, as a Dockerfile writes them.
fn label_list(identity: &ImageIdentity, kind: &ImageKind) -> String {
    let mut labels = format!("{KIND_LABEL}={}", kind.name());
    for (label, value) in identity.labels() {
        labels += &format!(" {label}=\"{value}\"");
    }
    labels
}

/// The build context, as a tar archive.
fn context(recipe: &str, labels: &str, executable: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, content)
    };

    for (path, text) in classes::programs() {
        add(&format!("programs/{path}"), text.as_bytes())?;
    }

    for (path, text) in MACHINE_SCRIPTS {
        add(path, text.as_bytes())?;
    }

    add("runner/sentinelsandbox", &fs::read(executable)?)?;
    let libraries = libraries_of(executable)?;
    for library in &libraries {
        add(
            &format!("runner/{}", library.name),
            &fs::read(&library.path)?,
        )?;
    }
    let mut entry_point = command_in_image(&libraries);
    entry_point.extend([runner::ENTRY, runner::IN_CONTAINER].map(str::to_owned));
    let script = format!("#!/bin/sh\nexec {} \"$@\"\n", entry_point.join(" "));
    add("guest/runner", script.as_bytes())?;

    let entry_point = serde_json::to_string(&entry_point)?;
    let dockerfile = format!("{recipe}ENTRYPOINT {entry_point}\nLABEL {labels}\n");
    add("Dockerfile", dockerfile.as_bytes())?;

    let mut closed = tar::Header::new_gnu();
    closed.set_entry_type(tar::EntryType::Directory);
    closed.set_size(0);
    closed.set_mode(0o700);
    archive.append_data(&mut closed, &CLOSED_FOLDER[1..], io::empty())?;
    archive.into_inner()
}
