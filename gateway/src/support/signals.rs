//! How the tasks of one process wake and stop one another.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// The wake-up calls and the stop signal. Clones share them.
///
/// A wake-up only cuts a wait short. Each task polls the database as well, because the work may
/// have come from another process.
#[derive(Clone, Default)]
pub struct Signals {
    pub jobs_queued: watch::Sender<()>,
    pub jobs_done: watch::Sender<()>,
    pub stopping: CancellationToken,
}

impl Signals {
    /// Wakes the workers.
    pub fn announce_queued(&self) {
        self.jobs_queued.send_replace(());
    }

    /// Wakes the outbox, and the requests that wait for a verdict.
    pub fn announce_done(&self) {
        self.jobs_done.send_replace(());
    }

    /// Waits for a wake-up, for at most `longest`. Returns false if the process is stopping.
    pub async fn wait_for(&self, wake_up: &mut watch::Receiver<()>, longest: Duration) -> bool {
        let woken = tokio::time::timeout(longest, wake_up.changed());
        self.stopping.run_until_cancelled(woken).await.is_some()
    }

    /// Waits for this long. Returns false if the process is stopping.
    pub async fn sleep(&self, pause: Duration) -> bool {
        let slept = tokio::time::sleep(pause);
        self.stopping.run_until_cancelled(slept).await.is_some()
    }
}
