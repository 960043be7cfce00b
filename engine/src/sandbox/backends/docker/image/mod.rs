//! The product's images, which are built around this executable and found again by their labels.

mod build;
mod choice;
mod identity;

pub use build::{build_image, build_image_in, executable_in};
pub use choice::{choose, with_shell};
pub use identity::ImageKind;
