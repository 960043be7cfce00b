//! Work on the database as a whole: opening, checking, copying, moving, resealing and purging it.

mod backup;
mod damage;
mod expiry;
pub mod open;
mod purge;
mod relist;
mod relocation;
mod reseal;
mod retention;
mod sealed_columns;
