//! Replays alerts on their twins, one at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use sentinelsandbox_engine::twin::{TwinAnswer, TwinSession};
use sentinelsandbox_engine::{Alert, Judgement, Verdict};

use super::held_jobs::{AfterFailure, Worker, is_interrupted_too_often};
use crate::domain::{JobKind, StoredTwin};
use crate::judging::finished::finished_alert;
use crate::store::Claimed;
use crate::support::id::made_at;

/// How long a twin with no work keeps its containers, and their memory.
const LONGEST_IDLE: Duration = Duration::from_mins(10);
/// A job that has waited this long is not replayed. That bounds the queue, and the time for which
/// it keeps a raw alert.
const LONGEST_WAIT: TimeDelta = TimeDelta::hours(24);

/// The name of the twin that an alert goes to after this verdict, if it has one.
pub fn twin_for(
    twins: &[StoredTwin],
    claimed: &Claimed<Alert>,
    verdict: Verdict,
) -> Option<String> {
    let alert = claimed.input.as_ref().ok()?;
    let mut twins = twins.iter().map(|stored| &stored.twin);
    let twin = twins.find(|twin| twin.serves(alert) == Some(true))?;
    let is_wanted = claimed.job.kind() == JobKind::Alert && twin.takes(verdict);
    is_wanted.then(|| twin.name().to_owned())
}

/// A twin that has been used lately.
struct Running<'a> {
    session: TwinSession<'a>,
    /// The file that it was started from.
    toml: String,
    last_used: Instant,
}

/// A worker of the twins' queue, with the twins that it has running.
pub struct TwinReplayer<'a> {
    worker: &'a Worker,
    running: HashMap<String, Running<'a>>,
}

impl<'a> TwinReplayer<'a> {
    /// It starts no twin before a job needs it.
    pub fn new(worker: &'a Worker) -> Self {
        Self {
            worker,
            running: HashMap::new(),
        }
    }

    /// Takes one job to its answer or back to the queue, and returns whether there was one.
    pub async fn replay_next(&mut self) -> Result<bool> {
        let worker = self.worker;
        self.running
            .retain(|_, twin| twin.last_used.elapsed() < LONGEST_IDLE);
        let Some(claimed) = worker.store.claim_for_twin(&worker.id).await? else {
            return Ok(false);
        };
        worker.engine.catch_up(&worker.store).await?;
        let kind = claimed.job.kind();
        let name = kind
            .twin()
            .context("a job in the twins' queue names no twin")?;

        let judgement = match self.judge(&claimed, name).await {
            Some(judgement) => judgement,
            None if worker.retry_or_give_up(&claimed).await? == AfterFailure::Requeued => {
                return Ok(true);
            }
            None => {
                let mut judgement = worker.engine.give_up();
                let summary = "The replay was set aside after too many tries.";
                judgement.twin = Some(TwinAnswer::error(name, "", "set_aside", summary));
                judgement
            }
        };
        let finished = finished_alert(&worker.store.identity, &claimed, judgement, None);
        let finished = finished.map(|mut finished| {
            // The parent has given each upload its job.
            finished.uploads.clear();
            vec![finished]
        });
        worker.finish(finished).await?;
        Ok(true)
    }

    /// The fixtures' verdict with the twin's answer, unless the try has failed.
    async fn judge(&mut self, claimed: &Claimed<Alert>, name: &str) -> Option<Judgement> {
        let alert = claimed.input.as_ref().ok()?;
        if is_interrupted_too_often(&claimed.job) {
            return None;
        }
        // The verdict is about to be signed, so it is reached again and not read from the database.
        let mut judgement = self.worker.engine.batch().judge(alert).await;
        if judgement.verdict == Verdict::SandboxError {
            return None;
        }
        let waited = Utc::now() - made_at(claimed.job.id());
        let answer = match self.session(name, waited).await {
            Ok(session) => session.replay(alert, &judgement).await,
            Err(refusal) => *refusal,
        };
        tracing::info!(
            job = claimed.job.id().as_ref(),
            twin = name,
            result = answer.result.code(),
            reason = answer.reason,
            "replayed"
        );
        judgement.twin = Some(answer);
        Some(judgement)
    }

    /// The session of the twin as it is stored now, or the answer that says why there is none.
    async fn session(
        &mut self,
        name: &str,
        waited: TimeDelta,
    ) -> Result<&mut TwinSession<'a>, Box<TwinAnswer>> {
        let worker = self.worker;
        let twins = worker.engine.twins().await;
        let Some(StoredTwin { twin, toml }) = twins.iter().find(|it| it.twin.name() == name) else {
            self.running.remove(name);
            let summary = "The twin was removed before this alert's turn.";
            return Err(TwinAnswer::error(name, "", "twin_removed", summary).into());
        };
        let refusal =
            |reason, summary| Err(TwinAnswer::error(name, twin.image(), reason, summary).into());
        if worker.settings.twins.refused_image(twin).is_some() {
            return refusal(
                "image_not_allowed",
                "The worker does not allow the twin's images: list them in its `twins.allowed_images`.",
            );
        }
        if waited > LONGEST_WAIT {
            return refusal(
                "waited_too_long",
                "The twins' queue was over a day long: add workers, or set `replay_cleared = false`.",
            );
        }

        self.running
            .retain(|other, running| other != name || running.toml == *toml);
        let running = self
            .running
            .entry(name.to_owned())
            .or_insert_with(|| Running {
                session: worker
                    .engine
                    .twin_session(twin.clone(), &worker.settings.twins),
                toml: toml.clone(),
                last_used: Instant::now(),
            });
        running.last_used = Instant::now();
        Ok(&mut running.session)
    }
}
