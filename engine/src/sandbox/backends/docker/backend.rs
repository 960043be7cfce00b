//! Launches a spec as a container.

use std::path::Path;

use async_trait::async_trait;
use bollard::Docker;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::client::{self, ANSWER_WAIT, no_docker};
use super::config::{self, Placement};
use super::lending::Loan;
use super::traits::EngineTraits;
use super::{abandoned, container, image};
use crate::sandbox::backend::{Backend, Capabilities, ImageFacts, Streams};
use crate::sandbox::channel::Channel;
use crate::sandbox::error::SandboxError;
use crate::sandbox::kernel::is_own_kernel;
use crate::sandbox::libraries::EXECUTABLE_FOLDER;
use crate::sandbox::settings::SandboxSettings;
use crate::sandbox::spec::{
    BorrowedFolder, Command, EntryPoint, Image, Kernel, RunnerTask, SandboxSpec,
};

/// Prints the kernel's release as a JSON line, as the runner does, in an image that has no runner.
const SHOW_KERNEL: Command = Command {
    script: r#"echo "\"$(uname -r)\"""#,
    environment: &[],
    working_folder: "/",
};

const PODMAN_IGNORES_RUNTIME: &str = "Podman ignores `sandbox.runtime`, and its containers share \
    this machine's kernel; start its service with `--runtime`, or remove the setting";

pub struct DockerBackend {
    client: Docker,
    engine: EngineTraits,
    settings: SandboxSettings,
    product: Option<Product>,
}

/// The image that holds this executable, and what a sandbox from it has shown.
struct Product {
    image_id: String,
    has_own_kernel: bool,
}

impl DockerBackend {
    /// A backend that can start other images' programs, but not yet this executable.
    pub async fn connect(settings: &SandboxSettings) -> Result<Self, SandboxError> {
        let client = client::connect().await?;
        Ok(Self {
            engine: EngineTraits::of(&client).await?,
            client,
            settings: settings.clone(),
            product: None,
        })
    }

    /// Finds or builds the image that holds `runner`, and removes what dead workers have left.
    pub async fn with_product_image(self, runner: &Path) -> Result<Self, SandboxError> {
        let image_id = image::choose(&self.client, &self.settings, runner).await?;
        let backend = self.with_image(image_id).await?;
        if let Err(error) = backend.remove_abandoned().await {
            tracing::warn!(%error, "abandoned containers were not removed");
        }
        Ok(backend)
    }

    /// Finds the image that holds this executable, QEMU and a guest.
    pub async fn with_machine_image(self) -> Result<Self, SandboxError> {
        let image_id = image::of_machine(&self.client, &self.settings).await?;
        self.with_image(image_id).await
    }

    async fn with_image(mut self, image_id: String) -> Result<Self, SandboxError> {
        let show_kernel = EntryPoint::Runner(RunnerTask::ShowKernel);
        let has_own_kernel = self.probe_usual_kernel(&image_id, show_kernel).await?;
        self.product = Some(Product {
            image_id,
            has_own_kernel,
        });
        Ok(self)
    }

    /// Whether `sandbox.runtime` gives a container a kernel of its own, as a trial container shows.
    ///
    /// With no runtime set there is no trial, which would slow every start. Containers are then
    /// held to the limits and proofs for a shared kernel, which are the stricter ones.
    async fn probe_usual_kernel(
        &self,
        image: &str,
        show_kernel: EntryPoint,
    ) -> Result<bool, SandboxError> {
        if self.settings.runtime.is_none() {
            return Ok(false);
        }
        let mut spec = SandboxSpec::hardened(show_kernel, self.settings.memory_mb);
        // The trial takes no input, and must start on either kind of kernel.
        spec.limits.threads = spec.limits.kernel_threads;
        let streams = self.start(&spec, image, false).await?;

        let mut channel = Channel::new(streams, TaskTracker::new());
        let release = channel.greeting::<String>().await;
        channel.close().await;
        let has_own_kernel = match release {
            Ok(release) => is_own_kernel(self, &release).await?,
            Err(error) => {
                tracing::warn!(%error, "a container named no kernel, so it counts as shared");
                false
            }
        };
        if self.engine.is_podman && !has_own_kernel {
            return Err(SandboxError::Unsupported(PODMAN_IGNORES_RUNTIME.to_owned()));
        }
        Ok(has_own_kernel)
    }

    async fn image_for(&self, spec: &SandboxSpec) -> Result<String, SandboxError> {
        match &spec.image {
            Image::Named(name) => Ok(name.clone()),
            Image::WithShell => image::with_shell(&self.client, &self.settings).await,
            Image::Product => Ok(self.product_image_id()?.to_owned()),
        }
    }

    fn product_image_id(&self) -> Result<&str, SandboxError> {
        let lack =
            || SandboxError::Unsupported("this backend has no image of the runner".to_owned());
        self.product_image().ok_or_else(lack)
    }

    async fn check_runtime_exists(&self, name: &str) -> Result<(), SandboxError> {
        let runtimes = self.client.info().await?.runtimes.unwrap_or_default();
        if !runtimes.contains_key(name) {
            let lack = format!("Docker has no runtime named {name}");
            return Err(SandboxError::Unsupported(lack));
        }
        Ok(())
    }

    async fn start(
        &self,
        spec: &SandboxSpec,
        image: &str,
        has_own_kernel: bool,
    ) -> Result<Streams, SandboxError> {
        let runtime = match &spec.kernel {
            Kernel::Usual => self.settings.runtime.as_deref(),
            Kernel::Own { runtime } => Some(runtime.as_str()),
        };
        let mut borrowed = spec.borrowed_folders.clone();
        let executable = match spec.entry {
            EntryPoint::Supervisor => {
                let product = self.product_image_id()?;
                borrowed.push(BorrowedFolder {
                    image: product.to_owned(),
                    source: EXECUTABLE_FOLDER.to_owned(),
                    target: EXECUTABLE_FOLDER.to_owned(),
                });
                image::executable_in(&self.client, product).await?
            }
            EntryPoint::Analyser => image::executable_in(&self.client, image).await?,
            EntryPoint::Runner(_) | EntryPoint::Command(_) => Vec::new(),
        };
        let installation = &self.settings.installation;
        let loan = Loan::of(&self.client, &borrowed, installation, spec.limits.lifetime).await?;
        let placement = Placement {
            borrowed: loan.mounts,
            image,
            executable,
            runtime,
            has_own_kernel,
            installation,
            engine: self.engine,
        };
        container::launch(
            &self.client,
            config::describe(spec, placement),
            loan.lenders,
        )
        .await
    }
}

#[async_trait]
impl Backend for DockerBackend {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn product_image(&self) -> Option<&str> {
        Some(&self.product.as_ref()?.image_id)
    }

    fn capabilities(&self) -> Capabilities {
        let product = self.product.as_ref();
        Capabilities {
            has_container: true,
            offers_own_kernel: true,
            has_own_kernel: product.is_some_and(|product| product.has_own_kernel),
            pod: None,
        }
    }

    async fn launch(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError> {
        let image = self.image_for(spec).await?;
        let has_own_kernel = match (&spec.kernel, &self.product) {
            (Kernel::Own { runtime }, _) => {
                self.check_runtime_exists(runtime).await?;
                true
            }
            (Kernel::Usual, Some(product)) => product.has_own_kernel,
            (Kernel::Usual, None) => {
                let show_kernel = EntryPoint::Command(SHOW_KERNEL);
                self.probe_usual_kernel(&image, show_kernel).await?
            }
        };
        self.start(spec, &image, has_own_kernel).await
    }

    async fn host_kernel(&self) -> Result<Option<String>, SandboxError> {
        Ok(self.client.info().await?.kernel_version)
    }

    async fn describe_image(&self, name: &str) -> Result<ImageFacts, SandboxError> {
        image::facts_of(&self.client, name).await
    }

    /// Asks for the image, so that the check also fails if that has been removed.
    async fn check(&self) -> Result<(), SandboxError> {
        if let Some(image) = self.product_image() {
            let inspected = timeout(ANSWER_WAIT, self.client.inspect_image(image)).await;
            inspected.map_err(no_docker)??;
        }
        Ok(())
    }

    async fn remove_abandoned(&self) -> Result<usize, SandboxError> {
        abandoned::remove_all(&self.client, self.engine, &self.settings.installation).await
    }
}
