//! What a worker can do with the jobs that it holds: finish them, retry them, or give them back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::shares::Shares;
use crate::domain::WorkerId;
use crate::judging::engine::EngineHandle;
use crate::keys::MissingKey;
use crate::settings::Settings;
use crate::store::{Claimed, ClaimedJob, FinishedJob, Store};
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

/// The pause after a fault. A job waits this long for each of its failures.
pub const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);
const PAUSE_FOR_KEY: Duration = Duration::from_secs(10);
const PAUSE_FOR_SUSPECTS: Duration = Duration::from_secs(5);
const MOST_FAILURES: u32 = 3;
/// The limit on interruptions is high, because a restart is no fault of a job's.
const MOST_INTERRUPTIONS: u32 = 12;

/// One worker task's id, and the parts of the process that it uses.
pub struct Worker {
    pub id: WorkerId,
    pub store: Store,
    pub engine: Arc<EngineHandle>,
    pub settings: Arc<Settings>,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
    pub shares: Arc<Shares>,
}

/// What became of a job after a failed try.
#[derive(PartialEq)]
pub enum AfterFailure {
    /// It is back in the queue.
    Requeued,
    /// It has had its last try. The worker still holds it, and must give it a verdict that says so.
    GivenUp,
}

/// Whether a job has seen so many workers vanish that it is not tried again.
pub fn is_interrupted_too_often(job: &ClaimedJob) -> bool {
    job.interruptions() >= MOST_INTERRUPTIONS
}

impl Worker {
    /// Commits verdicts.
    ///
    /// If one of them cannot be signed or stored, each job is next tried alone, so that it cannot
    /// hold up the others for ever.
    pub(super) async fn finish(&self, jobs: Result<Vec<FinishedJob>>) -> Result<()> {
        let stored = match jobs {
            Ok(jobs) => self.store.finish(&self.id, jobs).await,
            Err(error) => Err(error),
        };
        if stored.is_ok() {
            self.signals.announce_done();
        } else {
            // In an outage this fails too, and the jobs are handed back once it is over.
            let _ = self.single_out().await;
        }
        stored
    }

    /// Gives back all the jobs that it holds.
    pub(super) async fn hand_back(&self) -> Result<()> {
        self.store.hand_back(&self.id).await
    }

    /// Gives back all the jobs that it holds, each to be tried alone.
    pub(super) async fn single_out(&self) -> Result<()> {
        self.store.single_out(&self.id, PAUSE_FOR_SUSPECTS).await
    }

    /// Queues a failed job for another try, unless it has had its last.
    pub(super) async fn retry_or_give_up<Input>(
        &self,
        claimed: &Claimed<Input>,
    ) -> Result<AfterFailure> {
        let job = &claimed.job;
        // A key that this process lacks may yet be added to its ring, so that is not held against
        // the job.
        if let Err(error) = &claimed.input
            && error.is::<MissingKey>()
        {
            self.store
                .postpone(&self.id, job.id(), job.failures(), PAUSE_FOR_KEY)
                .await?;
            return Ok(AfterFailure::Requeued);
        }
        // If the backend is down, its error is returned, and the job is not blamed.
        self.engine.check().await?;
        let failures = job.failures() + 1;
        if failures >= MOST_FAILURES || is_interrupted_too_often(job) {
            tracing::error!(job = job.id().as_ref(), "set aside after too many tries");
            return Ok(AfterFailure::GivenUp);
        }
        self.store
            .postpone(&self.id, job.id(), failures, PAUSE_AFTER_FAULT * failures)
            .await?;
        Ok(AfterFailure::Requeued)
    }
}
