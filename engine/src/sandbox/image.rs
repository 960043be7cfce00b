//! Builds sandbox images from the runner's own executable, and finds them again by their labels.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bollard::Docker;
use bollard::query_parameters::{BuildImageOptions, ListImagesOptions};
use futures_util::TryStreamExt;
use sentinelsandbox_analysers::ANALYSER_VERSION;
use sentinelsandbox_fixtures::{DOCKERFILE, RUNNER_VERSION, runner};

use super::{SandboxError, docker};

const VERSION_LABEL: &str = "sentinelsandbox.runner";
const ANALYSER_LABEL: &str = "sentinelsandbox.analyser";
const KIND_LABEL: &str = "sentinelsandbox.image";
const BUILD_SECONDS: u64 = 1800;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ImageKind {
    /// The runner and its libraries alone. It needs no registry.
    Minimal,
    /// The runner beside MariaDB, PostgreSQL, PHP and bash, on this Debian image.
    Full { base: String },
}

impl ImageKind {
    fn name(&self) -> &'static str {
        match self {
            Self::Minimal => "minimal",
            Self::Full { .. } => "full",
        }
    }
}

/// Builds an image around `runner`, passes Docker's output to `progress`, and returns the image's tag.
pub async fn build_image(
    kind: &ImageKind,
    runner: &Path,
    progress: impl FnMut(&str),
) -> Result<String, SandboxError> {
    build(&docker::connect().await?, kind, runner, progress).await
}

/// The id of the named image; or else of this version's full one, or its minimal one, built if need be.
pub async fn choose(
    client: &Docker,
    named: Option<&str>,
    runner: &Path,
) -> Result<String, SandboxError> {
    if let Some(name) = named {
        return id_of(client, name).await;
    }
    let filters = HashMap::from([("label".to_owned(), vec![VERSION_LABEL.to_owned()])]);
    let images = client
        .list_images(Some(ListImagesOptions {
            filters: Some(filters),
            ..Default::default()
        }))
        .await?;
    let has = |image: &bollard::models::ImageSummary, label, value: &str| {
        image.labels.get(label).is_some_and(|found| found == value)
    };
    let current = images.iter().filter(|image| {
        has(image, VERSION_LABEL, RUNNER_VERSION)
            && has(image, ANALYSER_LABEL, ANALYSER_VERSION)
            && !image.repo_tags.is_empty()
    });
    let best = current.max_by_key(|image| (has(image, KIND_LABEL, "full"), image.created));
    if !best.is_some_and(|best| has(best, KIND_LABEL, "full"))
        && images.iter().any(|image| has(image, KIND_LABEL, "full"))
    {
        tracing::warn!(
            "the full image is from another version and is not used; run `sentinelsandbox images build --full`"
        );
    }
    if let Some(image) = best {
        return Ok(image.id.clone());
    }
    tracing::info!("building the minimal sandbox image");
    id_of(
        client,
        &build(client, &ImageKind::Minimal, runner, |_| ()).await?,
    )
    .await
}

/// The id of the newest full image, of whatever version.
pub async fn any_full(client: &Docker) -> Result<Option<String>, SandboxError> {
    let filters = HashMap::from([("label".to_owned(), vec![format!("{KIND_LABEL}=full")])]);
    let images = client
        .list_images(Some(ListImagesOptions {
            filters: Some(filters),
            ..Default::default()
        }))
        .await?;
    Ok(images
        .into_iter()
        .max_by_key(|image| image.created)
        .map(|image| image.id))
}

/// The command that starts an image's executable at another of its hidden entries.
pub async fn entry_point(
    client: &Docker,
    image: &str,
    entry: &str,
) -> Result<Vec<String>, SandboxError> {
    let as_runner = client
        .inspect_image(image)
        .await?
        .config
        .and_then(|config| config.entrypoint)
        .unwrap_or_default();
    Ok(as_runner
        .into_iter()
        .take_while(|word| word != runner::ENTRY)
        .chain([entry.to_owned()])
        .collect())
}

async fn id_of(client: &Docker, name: &str) -> Result<String, SandboxError> {
    Ok(client
        .inspect_image(name)
        .await?
        .id
        .unwrap_or_else(|| name.to_owned()))
}

async fn build(
    client: &Docker,
    kind: &ImageKind,
    runner: &Path,
    mut progress: impl FnMut(&str),
) -> Result<String, SandboxError> {
    let analysers = ANALYSER_VERSION.rsplit('+').next().unwrap_or_default();
    let tag = format!(
        "sentinelsandbox-{}:{}-{analysers}",
        kind.name(),
        RUNNER_VERSION.replace('+', "-")
    );
    let (owned_kind, runner) = (kind.clone(), runner.to_owned());
    let context = tokio::task::spawn_blocking(move || context(&owned_kind, &runner))
        .await
        .map_err(io::Error::other)??;
    let buildargs = match kind {
        ImageKind::Minimal => None,
        ImageKind::Full { base } => Some(HashMap::from([("BASE".to_owned(), base.clone())])),
    };
    let options = BuildImageOptions {
        t: Some(tag.clone()),
        buildargs,
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let client = client
        .clone()
        .with_timeout(std::time::Duration::from_secs(BUILD_SECONDS));
    let mut output = client.build_image(options, None, Some(bollard::body_full(context.into())));
    let failed = |error| match error {
        bollard::errors::Error::DockerStreamError { error } => SandboxError::Build(error),
        other => SandboxError::Build(other.to_string()),
    };
    while let Some(step) = output.try_next().await.map_err(failed)? {
        progress(step.stream.as_deref().unwrap_or_default());
    }
    Ok(tag)
}

/// The build context. The runner brings its own loader and libraries, so it runs on any base, or none.
fn context(kind: &ImageKind, runner: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, content)
    };
    add("runner/sentinelsandbox", &std::fs::read(runner)?)?;
    let mut entrypoint = Vec::new();
    for (name, path) in libraries(runner)? {
        add(&format!("runner/{name}"), &std::fs::read(path)?)?;
        if name.starts_with("ld-") {
            entrypoint = vec![
                format!("/runner/{name}"),
                "--library-path".to_owned(),
                "/runner".to_owned(),
            ];
        }
    }
    entrypoint.extend(
        [
            "/runner/sentinelsandbox",
            runner::ENTRY,
            runner::IN_CONTAINER,
        ]
        .map(str::to_owned),
    );
    let recipe = if matches!(kind, ImageKind::Minimal) {
        "FROM scratch\nCOPY runner /runner\n"
    } else {
        DOCKERFILE
    };
    let entrypoint = serde_json::to_string(&entrypoint)?;
    let labels = format!(
        "{VERSION_LABEL}=\"{RUNNER_VERSION}\" {ANALYSER_LABEL}=\"{ANALYSER_VERSION}\" {KIND_LABEL}={}",
        kind.name()
    );
    add(
        "Dockerfile",
        format!("{recipe}ENTRYPOINT {entrypoint}\nLABEL {labels}\n").as_bytes(),
    )?;
    archive.into_inner()
}

/// The shared objects that the loader finds for the runner, by the name it wants each under. A static one has none.
fn libraries(runner: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let listing = Command::new(runner)
        .arg(runner::ENTRY)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stdin(Stdio::null())
        .output()?;
    let library = |line: &str| {
        let (names, _address) = line.trim().rsplit_once(" (")?;
        let (name, path) = names.split_once(" => ").unwrap_or((names, names));
        path.starts_with('/').then(|| {
            (
                name.rsplit('/').next().unwrap_or(name).to_owned(),
                PathBuf::from(path),
            )
        })
    };
    Ok(String::from_utf8_lossy(&listing.stdout)
        .lines()
        .filter_map(library)
        .collect())
}
