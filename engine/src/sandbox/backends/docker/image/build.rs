//! Builds an image around this executable.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use bollard::Docker;
use bollard::errors::Error as DockerError;
use bollard::query_parameters::BuildImageOptions;
use futures_util::TryStreamExt;
use sentinelsandbox_fixtures::{DOCKERFILE, MACHINE_DOCKERFILE, MACHINE_SCRIPTS, runner};
use sentinelsandbox_protocol::classes;

use super::identity::{ImageIdentity, ImageKind, KIND_LABEL};
use super::snapshots;
use crate::sandbox::backends::docker::client;
use crate::sandbox::error::SandboxError;

/// Where the product's images have the executable, with its loader and libraries.
pub const EXECUTABLE_FOLDER: &str = "/runner";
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

/// The build context, as a tar archive. The executable brings its own loader and libraries, so it
/// runs on any base, or on none.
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

    let mut entry_point = Vec::new();
    add("runner/sentinelsandbox", &fs::read(executable)?)?;
    for library in libraries_of(executable)? {
        add(
            &format!("runner/{}", library.name),
            &fs::read(&library.path)?,
        )?;
        if library.name.starts_with("ld-") {
            let loader = format!("/runner/{}", library.name);
            entry_point = vec![loader, "--library-path".to_owned(), "/runner".to_owned()];
        }
    }
    let as_runner = [
        "/runner/sentinelsandbox",
        runner::ENTRY,
        runner::IN_CONTAINER,
    ];
    entry_point.extend(as_runner.map(str::to_owned));
    let script = format!("#!/bin/sh\nexec {} \"$@\"\n", entry_point.join(" "));
    add("guest/runner", script.as_bytes())?;

    let entry_point = serde_json::to_string(&entry_point)?;
    let dockerfile = format!("{recipe}ENTRYPOINT {entry_point}\nLABEL {labels}\n");
    add("Dockerfile", dockerfile.as_bytes())?;
    archive.into_inner()
}

/// A shared object that an executable needs.
struct Library {
    /// The file name that the loader looks for.
    name: String,
    path: PathBuf,
}

/// Asks the loader for an executable's libraries, as `ldd` does.
fn libraries_of(executable: &Path) -> io::Result<Vec<Library>> {
    // A static executable has no loader, and so really starts. As a runner with no input, it exits.
    let listing = Command::new(executable)
        .arg(runner::ENTRY)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stdin(Stdio::null())
        .output()?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    Ok(listing.lines().filter_map(parse_library).collect())
}

/// Reads `name => /path (address)`, or the loader's own `/path (address)`.
fn parse_library(line: &str) -> Option<Library> {
    let (library, _address) = line.trim().rsplit_once(" (")?;
    let (name, path) = library.split_once(" => ").unwrap_or((library, library));
    // The kernel's own library has no file.
    if !path.starts_with('/') {
        return None;
    }
    Some(Library {
        name: name.rsplit('/').next()?.to_owned(),
        path: PathBuf::from(path),
    })
}
