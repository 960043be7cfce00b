//! The product's images, which are built around this executable and found again by their labels.

mod build;
mod choice;
mod facts;
mod identity;
mod snapshots;

pub use build::{build_image, build_image_in, executable_in, save_image};
pub use choice::{choose, of_machine, with_shell};
pub use facts::facts_of;
pub use identity::ImageKind;
