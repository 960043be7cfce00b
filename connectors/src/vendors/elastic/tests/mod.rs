//! The tests of Elastic's reader and destinations.

mod delivery;
mod intake;
