//! What every backend must offer.

use std::net::IpAddr;
use std::pin::Pin;

use async_trait::async_trait;
use sentinelsandbox_protocol::analysis::Change;
use tokio::io::{AsyncBufRead, AsyncWrite};

use super::error::SandboxError;
use super::spec::SandboxSpec;

/// A way to start sandboxes.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The name that verdicts carry as their `isolation`.
    fn name(&self) -> &'static str;

    /// The id of the image that holds this executable, if the backend uses one.
    fn product_image(&self) -> Option<&str>;

    fn capabilities(&self) -> Capabilities;

    /// Starts a sandbox. A spec that asks for more than the backend's capabilities gets
    /// [`SandboxError::Unsupported`], and never a weaker sandbox.
    async fn launch(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError>;

    /// The release of the kernel on the machine that runs the sandboxes, as it is now. It is `None`
    /// if the backend cannot tell.
    async fn host_kernel(&self) -> Result<Option<String>, SandboxError>;

    /// What a local image says of how it is meant to run.
    async fn describe_image(&self, _name: &str) -> Result<ImageFacts, SandboxError> {
        let lack = "an image needs the docker backend";
        Err(SandboxError::Unsupported(lack.to_owned()))
    }

    /// Fails while the backend cannot start sandboxes.
    async fn check(&self) -> Result<(), SandboxError>;

    /// Removes the sandboxes that dead workers have left, and counts them.
    async fn remove_abandoned(&self) -> Result<usize, SandboxError>;
}

/// What a backend's sandboxes are like. Callers go by these, and never by the backend's name.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// The backend confines a whole sandbox from outside, with the limits, user and storage of its
    /// spec, so programs may be started there. If not, a sandbox is only this executable, whose
    /// children confine themselves.
    pub has_container: bool,
    /// A spec may ask for a kernel of the sandbox's own.
    pub offers_own_kernel: bool,
    /// A sandbox with the usual kernel has shown that kernel to be its own.
    pub has_own_kernel: bool,
    /// It is set if the container is in a pod.
    pub pod: Option<PodTraits>,
}

/// How a container in a pod differs from a hardened one. Its scratch space also has no options.
#[derive(Debug, Clone, Copy)]
pub struct PodTraits {
    /// It is on a network that only a policy closes. This is the engine's own address there.
    pub engine_address: IpAddr,
    /// Its cap on threads, in place of its spec's. It shares that with the others on its machine.
    pub threads: u32,
}

/// How an image is meant to run.
pub struct ImageFacts {
    pub id: String,
    /// Its entry point, and then the arguments that it has unless it is given others.
    pub command: Vec<String>,
    pub entry_point: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub working_folder: String,
    /// It is empty if the image names none.
    pub user: String,
    /// The folders that it expects to be writable.
    pub volumes: Vec<String>,
    pub ports: Vec<u16>,
}

/// What a sandbox prints.
pub type Reader = Pin<Box<dyn AsyncBufRead + Send>>;
/// A sandbox's standard input. Closing it ends the runner and the analyser.
pub type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// A sandbox that has started.
pub struct Streams {
    pub reader: Reader,
    pub writer: Writer,
    pub control: Box<dyn Control>,
}

/// What can be done to a sandbox from outside.
#[async_trait]
pub trait Control: Send + Sync {
    /// Sets the size of its terminal, if its spec gave it one.
    async fn resize_terminal(&self, _rows: u16, _columns: u16) -> Result<(), SandboxError> {
        Err(SandboxError::Unsupported("it has no terminal".to_owned()))
    }

    /// How its files differ from its image, if its spec gave it a writable copy. The paths are the
    /// sandbox's own, and are not yet safe to print.
    async fn changes(&self) -> Result<Vec<Change>, SandboxError> {
        Err(SandboxError::Unsupported("it has no image".to_owned()))
    }

    /// Its virtual machine's physical memory, gzipped, or `None` if that is longer than
    /// `most_bytes`. The machine is stopped meanwhile, and has no part in it.
    async fn dump_memory(&self, _most_bytes: usize) -> Result<Option<Vec<u8>>, SandboxError> {
        let lack = "it is no virtual machine";
        Err(SandboxError::Unsupported(lack.to_owned()))
    }

    /// Ends the sandbox, and returns once it is gone with all that it wrote.
    async fn remove(self: Box<Self>) -> Result<(), SandboxError>;
}
