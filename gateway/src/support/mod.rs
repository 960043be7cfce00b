//! Small helpers that every other folder may use.

pub mod archive;
pub mod error;
pub mod http_client;
pub mod id;
pub mod metrics;
pub mod name;
pub mod patch;
