//! The tests of Sentinel's reader and destinations.

mod delivery;
mod intake;
