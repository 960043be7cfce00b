//! The verdicts, and the judgement that gives one with its grounds.

mod basis;
pub mod build;
mod code;
mod concern;
mod guidance;
mod json;
mod judgement;
mod priority;
mod twin;

pub use basis::Basis;
pub use code::Verdict;
pub use concern::Concern;
pub use judgement::{
    Comparison, Evidence, Judgement, LIMITATION, NamedComparison, VERDICT_SCHEMA, Versions,
};
pub use priority::{Priority, is_not_found};
pub use twin::{TWIN_LIMITATION, TwinAnswer, TwinEvidence, TwinResult};
