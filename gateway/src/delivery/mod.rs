//! The last stage: sends verdicts back to the SIEM.

pub mod outbox;
