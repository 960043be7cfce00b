//! The ways in which a sandbox can fail.

/// Why a sandbox did not start, or did not answer. No message holds text from an alert.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// No Docker engine could be reached.
    #[error(
        "no Docker engine answers ({0}); start one, set DOCKER_HOST, or use `--backend embedded`"
    )]
    NoDocker(String),
    /// Docker answered a request with an error.
    #[error("Docker refused: {0}")]
    Docker(String),
    /// The cluster could not be reached, refused a request, or did not start a pod as it should.
    #[error("Kubernetes: {0}")]
    Kubernetes(String),
    /// An image could not be built.
    #[error("the image did not build: {0}")]
    Build(String),
    /// The image was built from another version of this program.
    #[error("the runner is version {found}, not {wanted}; run `sentinelsandbox images build`")]
    Stale {
        /// The version that the sandbox greeted with.
        found: String,
        /// The version that this program was built with.
        wanted: &'static str,
    },
    /// A greeting or a report did not come in time.
    #[error("the runner did not answer in time")]
    Silent,
    /// The lab was given no image, and no full image has been built.
    #[error(
        "there is no image with a shell; run `sentinelsandbox images build --full`, or give --image"
    )]
    NoShell,
    /// The engine does not have an image that was named.
    #[error("the engine has no image {0}; pull or load it there, since nothing is pulled for you")]
    NoImage(String),
    /// The program in the sandbox exited, or said something unreadable.
    #[error("the runner failed: {0}")]
    Runner(String),
    /// The backend lacks something that was asked of it, and has started nothing.
    #[error("no such sandbox can be had: {0}")]
    Unsupported(String),
}

impl From<std::io::Error> for SandboxError {
    fn from(error: std::io::Error) -> Self {
        Self::Runner(error.to_string())
    }
}
