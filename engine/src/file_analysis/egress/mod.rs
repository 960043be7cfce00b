//! Egress to an allow-list. The sandbox has no network, so the worker makes each request itself.
//!
//! The supervisor only passes on what the program sent, and a program may have taken it over. So
//! every decision is made here.

mod attempt;
mod policy;
mod relay;

pub use attempt::EgressAttempt;
pub use policy::{AllowedName, EgressSettings};
pub use relay::{Relay, forbidden};

#[cfg(test)]
mod tests;
