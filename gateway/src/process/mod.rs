//! Starts and stops a running process, with its logs and traces.

pub mod lifecycle;
pub mod telemetry;
