//! The verdicts, and the judgement that gives one with its grounds.

mod basis;
pub mod build;
mod code;
mod json;
mod judgement;

pub use basis::Basis;
pub use code::Verdict;
pub use judgement::{
    Comparison, Evidence, Judgement, LIMITATION, NamedComparison, VERDICT_SCHEMA, Versions,
};
