//! The tables that lists and reports read, and the queries on them.

pub mod campaigns;
mod findings;
mod health;
pub mod index;
pub mod listings;
mod paging;
mod period;
mod refusals;
mod search;
mod suppressions;
pub mod tallies;
pub mod tuning;
