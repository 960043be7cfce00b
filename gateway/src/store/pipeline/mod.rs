//! The writes that move a job along: intake, the queue, its verdict, the outbox, and what analysts
//! and the advisor do to it afterwards.

mod addressing;
mod advice;
mod approvals;
pub mod claims;
pub mod finish;
pub mod intake;
pub mod lanes;
pub mod outbox;
pub mod queue;
mod review;
mod twin_jobs;
pub mod work;
