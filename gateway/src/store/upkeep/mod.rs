//! Work on the database as a whole: opening it, copying it, resealing it and purging it.

mod backup;
mod expiry;
pub mod open;
mod purge;
mod relist;
mod reseal;
mod retention;
