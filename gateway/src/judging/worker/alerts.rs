//! Judges alerts: many quick ones, then a slow one, then a large one, and so on round.
//!
//! Every alert starts as a quick one unless its size says otherwise. One that turns out to need more
//! goes back to the queue, so that it holds up only alerts like itself.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use sentinelsandbox_engine::{Alert, Batch, Effort, InvestigationSpec, RedactedAlert, Verdict};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::held_jobs::{Worker, is_interrupted_too_often};
use super::outcomes::{Outcome, Tried, store_outcomes};
use crate::domain::{JobKind, route_of};
use crate::store::{Claimed, Waiting};

const QUICK_JOBS_PER_CLAIM: u64 = 64;
/// After this long, a worker gives back the rest of its claim, since more urgent alerts may have come.
const TIME_SLICE: Duration = Duration::from_millis(700);

/// A worker of the alerts' queue.
pub struct AlertJudge<'a> {
    worker: &'a Worker,
    /// It lasts while there is work, so that slow alerts can share a container.
    batch: Option<Batch<'a>>,
    /// The routes that had a suppression when the present claim was made.
    suppressed_routes: HashSet<String>,
}

impl<'a> AlertJudge<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        Self {
            worker,
            batch: None,
            suppressed_routes: HashSet::new(),
        }
    }

    /// Judges one claim of each effort that has work and a free place. Returns whether there was any.
    pub async fn judge_next(&mut self) -> Result<bool> {
        let worker = self.worker;
        let waiting = worker.store.waiting().await?;
        let mut worked = false;
        for effort in [Effort::Quick, Effort::Slow, Effort::Large] {
            if waiting.has(effort)
                && !worker.signals.stopping.is_cancelled()
                && let Some(_share) = worker.shares.take(effort)
            {
                worked |= self.judge_claim(&waiting, effort).await?;
            }
        }
        if !worked {
            self.batch = None;
        }
        Ok(worked)
    }

    /// Leaves every job that it claims either committed or back in the queue.
    async fn judge_claim(&mut self, waiting: &Waiting, effort: Effort) -> Result<bool> {
        let worker = self.worker;
        let most = match effort {
            Effort::Quick => {
                let fair_share = waiting.backlog().div_ceil(worker.settings.replays as u64);
                fair_share.min(QUICK_JOBS_PER_CLAIM) as usize
            }
            _ => 1,
        };
        let jobs = worker
            .store
            .claim(&worker.id, waiting, effort, most)
            .await?;
        if jobs.is_empty() {
            return Ok(false);
        }
        worker.engine.catch_up(&worker.store).await?;
        self.suppressed_routes = worker.store.suppressed_routes().await?;

        // Verdicts are stored while the next alerts are judged.
        let (sender, receiver) = mpsc::unbounded_channel();
        let judging = self.judge_each(&jobs, effort, sender);
        let both = async { tokio::join!(judging, store_outcomes(worker, receiver)) };
        let span = tracing::info_span!("turn", jobs = jobs.len());
        let (tried, stored) = both.instrument(span).await;
        stored?;
        if tried < jobs.len() {
            worker.hand_back().await?;
        }
        Ok(true)
    }

    /// Tries jobs until all are done, one fails, or the time is up. Returns how many it tried.
    async fn judge_each<'j>(
        &mut self,
        jobs: &'j [Claimed<Alert>],
        effort: Effort,
        outcomes: mpsc::UnboundedSender<Tried<'j>>,
    ) -> usize {
        let started = Instant::now();
        let mut tried = 0;
        for claimed in jobs {
            let attempt = AssertUnwindSafe(self.try_job(claimed, effort)).catch_unwind();
            let outcome = attempt.await.unwrap_or(Outcome::Failed);
            let has_failed = matches!(outcome, Outcome::Failed);
            tried += 1;
            let is_heard = outcomes.send((claimed, outcome)).is_ok();
            let is_stopping = self.worker.signals.stopping.is_cancelled();
            if has_failed || !is_heard || is_stopping || started.elapsed() > TIME_SLICE {
                break;
            }
        }
        tried
    }

    async fn try_job(&mut self, claimed: &Claimed<Alert>, effort: Effort) -> Outcome {
        let Claimed { job, input } = claimed;
        let alert = match input {
            Ok(_) if is_interrupted_too_often(job) => return Outcome::Failed,
            Ok(alert) => alert,
            Err(error) => {
                tracing::error!(job = job.id().as_ref(), "cannot read the alert: {error:#}");
                return Outcome::Failed;
            }
        };
        let worker = self.worker;
        let batch = self.batch.get_or_insert_with(|| worker.engine.batch());
        let (mut judgement, redacted) = match job.kind() {
            JobKind::Alert => match batch.judge_within(alert, effort).await {
                Ok(judged) => judged,
                Err(greater) => return Outcome::Needs(greater),
            },
            JobKind::Investigation { spec } => match validated(&spec) {
                Some(spec) => (
                    batch.investigate(alert, &spec).await,
                    RedactedAlert::of(alert),
                ),
                None => return Outcome::Failed,
            },
            JobKind::Twin { .. } | JobKind::File(_) | JobKind::RuleTrial { .. } => {
                return Outcome::Failed;
            }
        };
        if judgement.verdict == Verdict::SandboxError {
            return Outcome::Failed;
        }
        // A suppression must cover every input that acts, and the verdict names only the first.
        if job.kind() == JobKind::Alert
            && !judgement.verdict.is_cleared()
            && self.suppressed_routes.contains(&route_of(&redacted))
            && let Err(greater) = batch
                .add_other_parameters(alert, &mut judgement, effort)
                .await
        {
            return Outcome::Needs(greater);
        }
        Outcome::Judged(Box::new((judgement, redacted)))
    }
}

/// A model's proposal, validated again because the database is not trusted.
fn validated(spec: &str) -> Option<InvestigationSpec> {
    InvestigationSpec::from_json(serde_json::from_str(spec).ok()?).ok()
}
