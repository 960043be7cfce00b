//! The second stage: takes queued jobs through the engine to their verdicts.

pub mod data_folder;
mod engine;
mod finished;
mod worker;

pub use engine::{EngineHandle, OWN_EXECUTABLE, start_engine};
#[cfg(test)]
pub use finished::finished_alert;
pub use worker::{Shares, WORKER_LOG_TARGET, Worker, run_worker};
