//! Gathers the submissions that arrive together into one commit, and so one sync to disk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc, oneshot};
use tokio::time::timeout;

use crate::domain::Receipt;
use crate::store::{Store, Submission};
use crate::support::error::UserError;

const SUBMISSIONS_PER_COMMIT: usize = 128;
/// Senders give up after half a minute, and learn more from a refusal.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const STOPPED: &str = "the intake has stopped";

/// A submission, and where to send its answer.
type Waiting = (Submission, oneshot::Sender<Result<Receipt>>);

/// The way to the task that stores submissions.
pub struct IntakeQueue {
    waiting: mpsc::Sender<Waiting>,
    large_body: Arc<Mutex<()>>,
}

/// The right to build alerts from a large body, and to hold them until they are stored.
pub type Turn = OwnedMutexGuard<()>;

impl IntakeQueue {
    /// Starts the task. It refuses new alerts for a connector that has `max_backlog` waiting.
    pub fn start(store: Store, max_backlog: u32) -> Self {
        let (sender, receiver) = mpsc::channel(SUBMISSIONS_PER_COMMIT);
        tokio::spawn(store_in_groups(store, receiver, max_backlog));
        Self {
            waiting: sender,
            large_body: Arc::default(),
        }
    }

    /// Does some work on a large body, on a thread of its own. The work takes several times the
    /// body's size, so only one is done at a time, and the next waits until the turn is dropped.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<(T, Turn)> {
        let turn = timeout(LONGEST_WAIT, Arc::clone(&self.large_body).lock_owned()).await;
        let turn = turn.map_err(|_| UserError::Busy)?;
        let done = tokio::task::spawn_blocking(move || Ok((work()?, turn))).await;
        // A panic's own message is dropped, since it can quote the body.
        done.ok().context("reading a body caused a panic")?
    }

    /// Stores a submission. It returns once the alerts and their jobs are on disk.
    pub async fn accept(&self, submission: Submission) -> Result<Receipt> {
        let (reply, stored) = oneshot::channel();
        let store = async {
            let sent = self.waiting.send((submission, reply)).await;
            sent.map_err(|_| anyhow!(STOPPED))?;
            stored.await.context(STOPPED)?
        };
        // It may yet be stored. Its sender will then send it again, and be recognised.
        timeout(LONGEST_WAIT, store)
            .await
            .map_err(|_| UserError::Busy)?
    }
}

async fn store_in_groups(store: Store, mut waiting: mpsc::Receiver<Waiting>, max_backlog: u32) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, SUBMISSIONS_PER_COMMIT).await > 0 {
        let (submissions, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let answers = store.accept_alerts(submissions, max_backlog.into()).await;
        for (reply, answer) in replies.into_iter().zip(answers) {
            // A sender that has hung up will send again, and be recognised.
            let _ = reply.send(answer);
        }
    }
}
