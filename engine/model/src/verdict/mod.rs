//! The verdicts, and the judgement that gives one with its grounds.

pub mod build;
mod code;
mod judgement;

pub use code::Verdict;
pub use judgement::{Comparison, Evidence, Judgement, LIMITATION, VERDICT_SCHEMA, Versions};
