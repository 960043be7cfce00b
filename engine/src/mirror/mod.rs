//! Mirrors: an admin's statement of where each parameter of a real route ends up.
//!
//! A mirror narrows what is replayed, and so can help to clear an alert. It is therefore applied
//! only to a request that is sure to take the route that it describes.

mod draft;
mod file;
mod openapi;
mod rerouting;
mod route;
mod sinks;
mod skeleton;

pub use draft::MirrorDraft;
pub use file::{MIRROR_SCHEMA, Mirror, route_in};
pub use openapi::skeleton_from_openapi;
pub use rerouting::{METHOD_HEADERS, as_cgi_reads, replaces_the_path};
pub use sinks::{MirroredRoute, Sink};
