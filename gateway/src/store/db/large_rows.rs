//! Keeps a process from writing one large alert while it reads another. The driver makes several
//! copies of each row, and the two together would pass the gateway's bound on memory.

use tokio::sync::{Mutex, MutexGuard};

static TURN: Mutex<()> = Mutex::const_new(());

/// Waits for the turn, if the rows are large.
pub async fn turn_if(are_large: bool) -> Option<MutexGuard<'static, ()>> {
    if are_large {
        Some(TURN.lock().await)
    } else {
        None
    }
}
