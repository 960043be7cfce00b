//! Takes an alert through policy and a sandbox to its verdict.
//!
//! An [`Engine`] starts a [`Batch`]. For each alert the batch asks the cache, has policy approve a
//! plan, has its lease replay the plan in a sandbox, and has the judge turn the report into a verdict.

mod batch;
mod cache;
mod comparison;
mod engine;
mod explanation;
mod investigation;
mod judge;
mod lease;
mod rules;

pub use batch::Batch;
pub use engine::{Engine, Statistics};
pub use explanation::Explanation;
pub use investigation::InvestigationSpec;
