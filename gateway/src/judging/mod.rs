//! The second stage: takes queued jobs through the engine to their verdicts.

pub mod engine;
pub mod worker;
