//! The backend for production: a hardened, single-use container for each sandbox.
//!
//! Only this folder knows Docker's API.
//!
//! | Part | Holds |
//! |---|---|
//! | `backend` | The [`Backend`](crate::sandbox::backend::Backend) itself |
//! | `client` | The connection, and Docker's errors |
//! | `traits` | How Podman and a rootless Docker differ |
//! | `config` | A spec as Docker's description of a container |
//! | `container` | One container, from its creation to its removal |
//! | `lending` | Showing a container the folders of other images |
//! | `abandoned` | The labels by which any worker can remove what a dead one left |
//! | `image/` | Building the product's images, and finding them again |

mod abandoned;
mod backend;
mod client;
mod config;
mod container;
mod image;
mod lending;
mod traits;

pub use backend::DockerBackend;
pub use image::{ImageKind, build_image, build_image_in, save_image};
