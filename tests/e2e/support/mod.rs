//! What the tests share.

pub mod cases;
pub mod chromium;
pub mod http;
pub mod needs;
pub mod nginx;
pub mod postgres;
pub mod product;

use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

pub const REPRODUCED: &str = "SYNTHETIC_REPRODUCTION_SUCCESSFUL";
pub const CLEARED: &str = "NOT_REPRODUCED_IN_FIXTURE";

/// Only a bound on a hang: no test measures speed.
const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `holds` does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// An address on loopback at which nothing listens.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}
