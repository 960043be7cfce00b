//! Stores what came of a claim's alerts, a few at a time, as it becomes known.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use sentinelsandbox_engine::{Alert, Effort, Judgement, RedactedAlert};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::held_jobs::{AfterFailure, Worker};
use super::twins::twin_for;
use crate::judging::finished::finished_alert;
use crate::store::{Claimed, FinishedJob};
use crate::support::id::made_at;

/// How long a verdict waits for the rest of its claim, to share a commit with them.
const LINGER: Duration = Duration::from_millis(150);

/// What came of one try at an alert.
pub enum Outcome {
    Judged(Box<(Judgement, RedactedAlert)>),
    Needs(Effort),
    Failed,
}

pub type Tried<'a> = (&'a Claimed<Alert>, Outcome);

/// Stores outcomes until there are no more.
pub async fn store_outcomes(
    worker: &Worker,
    mut outcomes: UnboundedReceiver<Tried<'_>>,
) -> Result<()> {
    while let Some(first) = outcomes.recv().await {
        let mut group = vec![first];
        let gather = async { while outcomes.recv_many(&mut group, usize::MAX).await > 0 {} };
        let _ = timeout(LINGER, gather).await;
        store_group(worker, group).await?;
    }
    Ok(())
}

async fn store_group(worker: &Worker, group: Vec<Tried<'_>>) -> Result<()> {
    let mut judged = Vec::new();
    let mut needing = BTreeMap::<Effort, Vec<_>>::new();
    let mut failed = Vec::new();
    for (claimed, outcome) in group {
        match outcome {
            Outcome::Judged(both) => judged.push((claimed, both.0, Some(both.1))),
            Outcome::Needs(effort) => needing.entry(effort).or_default().push(claimed.job.id()),
            Outcome::Failed => failed.push(claimed),
        }
    }
    commit(worker, judged).await?;
    for (effort, ids) in needing {
        worker.store.raise_effort(&worker.id, &ids, effort).await?;
        worker.signals.announce_queued();
    }
    for claimed in failed {
        if worker.retry_or_give_up(claimed).await? == AfterFailure::GivenUp {
            commit(worker, vec![(claimed, worker.engine.give_up(), None)]).await?;
        }
    }
    Ok(())
}

/// Signs verdicts and commits them. An alert that was given up on has no redacted view.
async fn commit(
    worker: &Worker,
    judged: Vec<(&Claimed<Alert>, Judgement, Option<RedactedAlert>)>,
) -> Result<()> {
    if judged.is_empty() {
        return Ok(());
    }
    let twins = worker.engine.twins().await;
    let mut finished = Vec::new();
    let mut reached = Vec::new();
    for (claimed, judgement, redacted) in judged {
        let id = claimed.job.id();
        tracing::info!(
            job = id.as_ref(),
            verdict = judgement.verdict.code(),
            reason = judgement.reason,
            "judged"
        );
        reached.push((judgement.verdict, made_at(id)));
        let next_twin = twin_for(&twins, claimed, judgement.verdict);
        let job = finished_alert(&worker.store.identity, claimed, judgement, redacted);
        finished.push(job.map(|job| FinishedJob { next_twin, ..job }));
    }
    worker.finish(finished.into_iter().collect()).await?;

    let metrics = &worker.metrics;
    for (verdict, received_at) in reached {
        metrics.verdicts.add(&[("verdict", verdict.code())], 1);
        let waited = Utc::now() - received_at;
        metrics.verdict_seconds.observe(waited.as_seconds_f64());
    }
    Ok(())
}
