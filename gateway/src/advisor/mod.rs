//! The model advisor, which proposes and never decides.
//!
//! It runs beside the workers and never in their way. Its proposals become ordinary jobs, and all
//! else that it writes is only shown.

mod approval;
mod asking;
mod model;
mod prompts;
mod rule;

pub use approval::approve_rule;
pub use asking::Advisor;
