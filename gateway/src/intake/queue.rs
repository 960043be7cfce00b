//! Gathers the submissions that arrive together into one commit, and so one sync to disk.

use anyhow::{Context, Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::domain::Receipt;
use crate::store::{Store, Submission};
use crate::support::error::UserError;
use crate::support::large_alerts::LONGEST_WAIT;

const SUBMISSIONS_PER_COMMIT: usize = 128;
const STOPPED: &str = "the intake has stopped";

/// A submission, and where to send its answer.
type Waiting = (Submission, oneshot::Sender<Result<Receipt>>);

/// The way to the task that stores submissions.
pub struct IntakeQueue {
    waiting: mpsc::Sender<Waiting>,
}

impl IntakeQueue {
    /// Starts the task. It refuses new alerts for a connector that has `max_backlog` waiting.
    pub fn start(store: Store, max_backlog: u32) -> Self {
        let (sender, receiver) = mpsc::channel(SUBMISSIONS_PER_COMMIT);
        tokio::spawn(store_in_groups(store, receiver, max_backlog));
        Self { waiting: sender }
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
