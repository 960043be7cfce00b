//! Untrusted files: their sealed bytes, and their jobs.

pub mod accept;
pub mod quarantine;
mod sightings;
