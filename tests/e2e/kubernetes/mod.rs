//! The chart and the `kubernetes` backend, on a real cluster.

mod backend;
mod chart;
mod cluster;
