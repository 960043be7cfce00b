//! What all of the store's SQL stands on: the connections, the tables, and a few helpers.

pub mod connection;
pub mod database;
pub mod entities;
pub mod error;
pub mod phrases;
pub mod pools;
mod readiness;
pub mod reserve;
pub mod rows;
pub mod time;
pub mod writes;
