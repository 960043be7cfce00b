//! Judges alerts in batches, taking the connectors one after another.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use chrono::Utc;
use futures_util::{StreamExt, stream};
use sentinelsandbox_engine::{Alert, InvestigationSpec, Judgement, RedactedAlert, Verdict};
use tracing::Instrument;

use super::held_jobs::{AfterFailure, Worker, is_interrupted_too_often};
use super::twins::twin_for;
use crate::domain::{ConnectorId, JobKind};
use crate::judging::finished::finished_alert;
use crate::store::{Claimed, FinishedJob};
use crate::support::id::made_at;

const JOBS_PER_CLAIM: u64 = 256;
/// After this long, a worker commits what it has and gives way to any other connector that has
/// work.
const TIME_SLICE: Duration = Duration::from_secs(3);

/// How far one job of a batch has come.
enum Stage {
    NotReached,
    /// It has a judgement that is not stored yet. One that was given up on has no redacted view.
    Judged(Box<(Judgement, Option<RedactedAlert>)>),
    Committed,
    Failed,
}

/// Judges one batch for each connector, so that a flood on one does not starve another. Returns
/// whether there was work.
pub async fn judge_alerts(worker: &Worker) -> Result<bool> {
    let mut worked = false;
    for (connector_id, backlog) in worker.store.busy_lanes().await? {
        if worker.signals.stopping.is_cancelled() {
            break;
        }
        let fair_share = backlog
            .unsigned_abs()
            .div_ceil(worker.settings.replays as u64);
        let jobs = worker
            .store
            .claim(&worker.id, &connector_id, fair_share.min(JOBS_PER_CLAIM))
            .await?;
        if jobs.is_empty() {
            continue;
        }
        worked = true;
        worker.engine.catch_up(&worker.store).await?;
        let batch = ClaimedBatch {
            worker,
            connector_id,
            jobs: &jobs,
            stages: jobs.iter().map(|_| Stage::NotReached).collect(),
        };
        batch
            .run()
            .instrument(tracing::info_span!("turn", jobs = jobs.len()))
            .await?;
    }
    Ok(worked)
}

/// The jobs of one claim, each beside its stage.
struct ClaimedBatch<'a> {
    worker: &'a Worker,
    connector_id: ConnectorId,
    jobs: &'a [Claimed<Alert>],
    stages: Vec<Stage>,
}

impl<'a> ClaimedBatch<'a> {
    /// Leaves every job either committed or back in the queue.
    async fn run(mut self) -> Result<()> {
        self.judge().await?;
        for (claimed, stage) in self.jobs.iter().zip(&mut self.stages) {
            if matches!(stage, Stage::Failed)
                && self.worker.retry_or_give_up(claimed).await? == AfterFailure::GivenUp
            {
                *stage = Stage::Judged(Box::new((self.worker.engine.give_up(), None)));
            }
        }
        self.commit().await?;
        if self
            .stages
            .iter()
            .any(|stage| !matches!(stage, Stage::Committed))
        {
            self.worker.hand_back().await?;
        }
        Ok(())
    }

    /// The alerts that can be replayed, each with its position. The other jobs are marked as
    /// failed.
    fn replayable(&mut self) -> Vec<(usize, &'a Alert)> {
        let mut ready = Vec::new();
        for (position, Claimed { job, input }) in self.jobs.iter().enumerate() {
            match input {
                Ok(_) if is_interrupted_too_often(job) => self.stages[position] = Stage::Failed,
                Ok(alert) => ready.push((position, alert)),
                Err(error) => {
                    tracing::error!(job = job.id().as_ref(), "cannot read the alert: {error:#}");
                    self.stages[position] = Stage::Failed;
                }
            }
        }
        ready
    }

    /// Judges until all are done, a sandbox fails, or another connector is due its time.
    async fn judge(&mut self) -> Result<()> {
        let ready = self.replayable();
        let Some(&(first, first_alert)) = ready.first() else {
            return Ok(());
        };
        let mut sandboxes = self.worker.engine.batch();
        // An investigation is claimed alone, so the first job's kind is that of them all.
        let judged = match self.jobs[first].job.kind() {
            JobKind::Alert => {
                let alerts: Vec<&Alert> = ready.iter().map(|(_, alert)| *alert).collect();
                sandboxes.judge_all(alerts).boxed()
            }
            JobKind::Investigation { spec } => {
                let Some(spec) = validated(&spec) else {
                    self.stages[first] = Stage::Failed;
                    return Ok(());
                };
                let sandboxes = &mut sandboxes;
                stream::once(async move { (0, sandboxes.investigate(first_alert, &spec).await) })
                    .boxed()
            }
            JobKind::Twin { .. } | JobKind::File(_) | JobKind::RuleTrial { .. } => {
                bail!("a twin's or a file's job is in the alerts' queue")
            }
        };
        // Redaction reads hostile text too, so it is done where a panic is caught.
        let judged = judged.map(|(at, judgement)| {
            let (position, alert) = ready[at];
            (position, judgement, RedactedAlert::of(alert))
        });
        let mut judged = std::pin::pin!(AssertUnwindSafe(judged).catch_unwind());

        let mut slice_ends = Instant::now() + TIME_SLICE;
        while let Some(next) = judged.next().await {
            match next {
                Ok((position, judgement, _)) if judgement.verdict == Verdict::SandboxError => {
                    self.stages[position] = Stage::Failed;
                    break;
                }
                Ok((position, judgement, redacted)) => {
                    self.stages[position] = Stage::Judged(Box::new((judgement, Some(redacted))));
                }
                Err(_panic) => self.fail_the_rest(),
            }
            if self.worker.signals.stopping.is_cancelled() {
                break;
            }
            if Instant::now() > slice_ends {
                self.commit().await?;
                let busy = self.worker.store.busy_lanes().await?;
                if busy.iter().any(|(other, _)| *other != self.connector_id) {
                    break;
                }
                slice_ends = Instant::now() + TIME_SLICE;
            }
        }
        Ok(())
    }

    /// Marks as failed every job that may have caused a panic. Each is then tried alone.
    fn fail_the_rest(&mut self) {
        for stage in &mut self.stages {
            if matches!(stage, Stage::NotReached) {
                *stage = Stage::Failed;
            }
        }
    }

    /// Stores the verdicts that have been reached so far.
    async fn commit(&mut self) -> Result<()> {
        let mut finished = Vec::new();
        let mut reached = Vec::new();
        let twins = self.worker.engine.twins().await;
        for (claimed, stage) in self.jobs.iter().zip(&mut self.stages) {
            let (judgement, redacted) = match std::mem::replace(stage, Stage::Committed) {
                Stage::Judged(judged) => *judged,
                other => {
                    *stage = other;
                    continue;
                }
            };
            let id = claimed.job.id();
            tracing::info!(
                job = id.as_ref(),
                verdict = judgement.verdict.code(),
                reason = judgement.reason,
                "judged"
            );
            reached.push((judgement.verdict, made_at(id)));
            let next_twin = twin_for(&twins, claimed, judgement.verdict);
            let job = finished_alert(&self.worker.store.identity, claimed, judgement, redacted);
            finished.push(job.map(|job| FinishedJob { next_twin, ..job }));
        }
        self.worker
            .finish(&self.connector_id, finished.into_iter().collect())
            .await?;
        let metrics = &self.worker.metrics;
        for (verdict, received_at) in reached {
            metrics.verdicts.add(&[("verdict", verdict.code())], 1);
            metrics
                .verdict_seconds
                .observe((Utc::now() - received_at).as_seconds_f64());
        }
        Ok(())
    }
}

/// A model's proposal, validated again because the database is not trusted.
fn validated(spec: &str) -> Option<InvestigationSpec> {
    InvestigationSpec::from_json(serde_json::from_str(spec).ok()?).ok()
}
