//! A worker: one task that claims jobs from a queue, judges them, and commits their verdicts.

mod alerts;
mod files;
mod held_jobs;
mod outcomes;
mod run;
mod shares;
mod twins;

pub use held_jobs::Worker;
pub use run::run_worker;
pub use shares::Shares;

/// The target of the workers' log lines, for a filter to name.
pub const WORKER_LOG_TARGET: &str = module_path!();
