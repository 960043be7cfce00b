//! The gate between an alert and a sandbox. Only it can make a plan.

mod account;
mod approval;
mod concern;
mod data;
mod flagged;
mod labels;
mod pattern;
mod scoring;
mod selection;
mod settings;
mod site_rule;
mod unsupported;

pub use approval::{Approved, PolicyRefusal};
pub use concern::Findings;
pub use labels::as_code;
pub use settings::Policy;
pub use unsupported::classes_with_signs;
