//! The database, SQLite or PostgreSQL, and all of the gateway's SQL.
//!
//! Each method of [`Store`] is one transaction, so nothing is ever half stored; work on many
//! rows is one for each batch. Where a rule has to
//! be applied between reads and writes, the caller holds a [`Change`] and calls that one's methods.
//!
//! Each part uses only those before it: `db`, `audit`, `access` and `config`, `jobs`, `files`,
//! `reports`, `pipeline`, `upkeep`.

mod access;
mod audit;
mod config;
mod db;
mod files;
mod jobs;
mod pipeline;
mod reports;
#[cfg(test)]
mod tests;
mod upkeep;

pub use access::throttles::ThrottleCount;
pub use audit::Change;
pub use config::connectors::CONNECTOR_LEASE;
pub use db::connection::Store;
pub use db::entities::user::Model as Account;
pub use db::error::{Damaged, is_database_error};
pub use files::quarantine::Upload;
pub use pipeline::claims::Waiting;
pub use pipeline::finish::FinishedJob;
pub use pipeline::intake::Submission;
pub use pipeline::lanes::Lane;
pub use pipeline::outbox::LeasedDeliveries;
pub use pipeline::queue::{Claimed, ClaimedJob};
pub use pipeline::work::Chosen;
pub use reports::tuning::Hotspot;
pub use upkeep::open::StoreLocation;
