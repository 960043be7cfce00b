//! What admins change while the gateway runs.
//!
//! All of it is sealed, so that writing to the database is not enough to make a worker clear an
//! attack.

pub mod choices;
pub mod connectors;
pub mod sealed;
pub mod twins;
