//! Mirrors: an admin's statement of where each parameter of a real route ends up.
//!
//! A mirror narrows what is replayed, and so can help to clear an alert. It is therefore applied
//! only to a request that is sure to take the route that it describes.

mod file;
mod openapi;
mod rerouting;
mod route;
mod sinks;

pub use file::{MIRROR_SCHEMA, Mirror};
pub use openapi::skeleton_from_openapi;
pub use sinks::{MirroredRoute, Sink};
