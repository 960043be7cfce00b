//! A running process: starting and stopping its parts, and its logs and traces.

mod lifecycle;
mod telemetry;
mod termination;

pub use lifecycle::{Parts, Process};
pub use telemetry::Telemetry;
pub use termination::termination;
