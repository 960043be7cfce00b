//! A worker's loop, which outlasts outages and panics.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;

use super::alerts::AlertJudge;
use super::files::analyse_next_file;
use super::held_jobs::{PAUSE_AFTER_FAULT, Worker};
use super::twins::TwinReplayer;
use crate::domain::Queue;

const POLL: Duration = Duration::from_millis(200);

/// Works on one queue until the process stops.
pub async fn run_worker(worker: Worker, queue: Queue) {
    let signals = &worker.signals;
    let mut queued = signals.jobs_queued.subscribe();
    let mut alerts = AlertJudge::new(&worker);
    let mut twins = TwinReplayer::new(&worker);
    while !signals.stopping.is_cancelled() {
        queued.mark_unchanged();
        let work = match queue {
            Queue::Alerts => alerts.judge_next().boxed(),
            Queue::Files => analyse_next_file(&worker).boxed(),
            Queue::Twins => twins.replay_next().boxed(),
        };
        match (outlast_a_panic(&worker, work).await, queue) {
            (Ok(true), _) => {}
            (Ok(false), Queue::Alerts) => {
                signals.wait_for(&mut queued, POLL).await;
            }
            // These only poll, since a flood of alerts would wake them for each alert.
            (Ok(false), Queue::Files | Queue::Twins) => {
                signals.sleep(POLL).await;
            }
            (Err(error), _) => {
                tracing::error!("jobs wait, because the worker cannot go on: {error:#}");
                wait_out_outage(&worker).await;
            }
        }
    }
}

/// Turns a panic into an error. It must not end the task, whose leases would be renewed for ever.
async fn outlast_a_panic(
    worker: &Worker,
    work: impl Future<Output = Result<bool>>,
) -> Result<bool> {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(outcome) => outcome,
        Err(_) => {
            worker.single_out().await?;
            bail!("it panicked")
        }
    }
}

/// Waits until the database and the backend work again. An outage is not the jobs' fault, so they
/// go back to the queue at no cost.
async fn wait_out_outage(worker: &Worker) {
    loop {
        let is_well = worker.hand_back().await.is_ok() && worker.engine.check().await.is_ok();
        let goes_on = worker.signals.sleep(PAUSE_AFTER_FAULT).await;
        if is_well || !goes_on {
            return;
        }
    }
}
