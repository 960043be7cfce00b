//! Takes an alert through policy and a sandbox to its verdict.
//!
//! An [`Engine`] starts a [`Batch`]. For each alert the batch asks the cache, has policy approve a
//! plan, takes the plan through its stages in the lease's sandboxes, and has the judge turn the report
//! into a verdict.

mod batch;
mod cache;
mod comparison;
mod digest;
mod effort;
mod engine;
mod excerpt;
mod explanation;
mod inert;
mod investigation;
mod judge;
mod lease;
mod rules;
mod stages;
mod survey;

pub use batch::Batch;
pub use effort::Effort;
pub use engine::{Engine, Statistics};
pub use explanation::Explanation;
pub use investigation::InvestigationSpec;
