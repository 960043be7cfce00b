//! Takes an alert through policy and a sandbox to its verdict.

mod batch;
mod cache;
mod comparison;
mod engine;
mod investigation;
mod judge;

pub use batch::{Batch, Explanation};
pub use engine::{Engine, Statistics};
pub use investigation::InvestigationSpec;
