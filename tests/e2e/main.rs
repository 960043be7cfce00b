//! End-to-end tests of the real executable. They reach only loopback, and networks of their own.
#![expect(
    clippy::unwrap_used,
    reason = "a test's helpers fail the test by panicking"
)]

mod access;
mod accuracy;
mod administration;
mod advisor;
mod authentication;
mod backends;
mod browser;
mod bytes;
mod cli;
mod console;
mod containers;
mod crs;
mod durability;
mod evasions;
mod feed;
mod files;
mod fingerprint;
mod images;
mod isolation;
mod kubernetes;
mod load;
mod mirrors;
mod observing;
mod outbound;
mod pinned;
mod priority;
#[path = "../releases/programs/0.2.0/additions.rs"]
mod programs_for_0_2_0;
mod properties;
mod queue;
mod releases;
mod sso;
mod support;
mod twins;
mod vendors;
mod webhooks;
mod wordpress_queue;
