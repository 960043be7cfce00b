//! The raw view of an alert, and the one schema that every log and sender is read into.

mod fired;
pub mod host;
mod lenient;
mod part;
mod raw;
mod request;
mod request_json;

pub use fired::{FiredRule, only_totals};
pub use part::{Fidelity, Part};
pub use raw::{ALERT_SCHEMA, Alert, Rule, read_alert};
pub use request::Request;
