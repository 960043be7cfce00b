//! The last stage: decides which verdicts a SIEM is told, and sends them.

mod audience;
mod backoff;
mod notices;
mod outbox;

pub use audience::Audience;
pub use outbox::Outbox;
