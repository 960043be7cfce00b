//! The tables that lists and reports read, and the queries on them.

pub mod campaigns;
mod findings;
mod health;
mod index;
pub mod listings;
mod paging;
mod refusals;
mod search;
pub mod tallies;
pub mod tuning;
