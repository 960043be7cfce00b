//! Lets a process build, store or read only one large alert at a time. Each step makes several copies
//! of it, and two together would pass the gateway's bound on memory.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

use super::error::UserError;

/// Senders give up after half a minute, and learn more from a refusal.
pub const LONGEST_WAIT: Duration = Duration::from_secs(20);

static TURN: Mutex<()> = Mutex::const_new(());

/// The right to do so, until it is dropped.
pub type Turn = MutexGuard<'static, ()>;

pub async fn take_turn() -> Turn {
    TURN.lock().await
}

/// Does some work on a large body in its turn, on a thread of its own. The caller keeps the turn for
/// as long as it holds the result.
pub async fn in_turn<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<(T, Turn)> {
    let turn = timeout(LONGEST_WAIT, take_turn()).await;
    let turn = turn.map_err(|_| UserError::Busy)?;
    let done = tokio::task::spawn_blocking(move || Ok((work()?, turn))).await;
    // A panic's own message is dropped, since it can quote the body.
    done.ok().context("reading a body caused a panic")?
}
