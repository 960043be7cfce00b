//! What SentinelSandbox reasons about: an alert, its inputs, its redacted view and its verdict.
//!
//! Nothing here does I/O or needs a sandbox, so code that only reads logs or posts verdicts can
//! depend on this crate alone. It is internal: a program should use the same types through
//! `sentinelsandbox-engine`.
//!
//! The engine re-exports the types at this root, so each of their public methods is public API.
//! What only this project's crates need is therefore a free function in one of the public modules.
//! [`Location`] is not re-exported.

#![deny(missing_docs)]

mod alert;
mod coverage;
pub mod inputs;
mod location;
mod pattern;
pub mod redaction;
pub mod route;
mod uploads;
pub mod validation;
mod verdict;

pub use alert::{
    ALERT_SCHEMA, Alert, Fidelity, FiredRule, Part, Request, Rule, host, only_totals, read_alert,
};
pub use coverage::is_flagged_part_whole;
pub use location::{Location, UNKNOWN_PLACE};
pub use redaction::{RedactedAlert, neutralise};
pub use uploads::{MOST_UPLOADS, Sample};
pub use validation::Invalid;
pub use verdict::{
    Basis, Comparison, Concern, Evidence, Judgement, LIMITATION, NamedComparison, Priority,
    TWIN_LIMITATION, TwinAnswer, TwinEvidence, TwinResult, VERDICT_SCHEMA, Verdict, Versions,
    build, is_not_found,
};
