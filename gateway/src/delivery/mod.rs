//! The last stage: decides which verdicts a SIEM is told, and sends them.

mod audience;
mod backoff;
mod courier;
mod lane;
mod notices;
mod outbox;
mod subjects;

pub use audience::Audience;
pub use courier::Courier;
pub use outbox::run_outbox;
