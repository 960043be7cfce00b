//! The signals that ask a process to stop.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Starts listening for SIGTERM and Ctrl-C now, and gives a future that ends with either.
pub fn termination() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
