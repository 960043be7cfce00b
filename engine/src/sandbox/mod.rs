//! Where untrusted input is handled: a hardened container, a virtual machine inside one, a pod, or a
//! confined child process.
//!
//! Whoever needs a sandbox describes it in a [`SandboxSpec`], and a [`Backend`](backend::Backend)
//! launches it. Alerts, files, the proofs and the lab all take this way, and none of them knows
//! which backend it has.
//!
//! | Part | Holds |
//! |---|---|
//! | `spec`, `backend`, `kernel` | What can be asked of a backend, and what it answers |
//! | `backends/` | The backends, and the choice between them |
//! | `channel` | Messages to and from a sandbox |
//! | `runner`, `pool` | A sandbox for alerts, and the stock of those that are ready |
//! | `proofs/`, `fixture_tests` | What `doctor` asks of every backend, and of an image |
//! | `qemu` | The container around a virtual machine |
//! | `executable`, `libraries` | The programs that this executable can be inside a sandbox, and what it needs there |

mod backend;
pub mod backends;
mod channel;
mod error;
pub mod executable;
mod fixture_tests;
mod isolation;
mod kernel;
mod libraries;
mod pool;
mod proofs;
mod qemu;
mod runner;
mod settings;
pub mod spec;

pub use backend::{Control, ImageFacts, Reader, Streams, Writer};
pub use backends::docker::{ImageKind, build_image, build_image_in, save_image};
pub use channel::{Channel, ChannelError, check_version};
pub use error::SandboxError;
pub use fixture_tests::{FixtureTest, test_fixtures};
pub use isolation::Isolation;
pub use kernel::is_own_kernel;
pub use pool::Pool;
pub use proofs::{Proof, prove};
pub use runner::Sandbox;
pub use settings::{BackendChoice, KubernetesSettings, SandboxSettings};
pub use spec::SandboxSpec;
