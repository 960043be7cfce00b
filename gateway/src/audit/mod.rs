//! The audit trail: what it can say, and the chain that makes a change to it show.

mod chain;
mod event;
mod filter;

pub use chain::{AuditEntry, AuditHead, Verified, Verifier};
pub use event::{Actor, AuditRecord, Event, SignInMethod};
pub use filter::AuditFilter;
