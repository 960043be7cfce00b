//! Takes jobs from the queue through the engine to their verdicts.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::{FutureExt, StreamExt, stream};
use sentinelsandbox_engine::files::Source;
use sentinelsandbox_engine::{InvestigationSpec, Judgement, RedactedAlert, Verdict};
use tracing::Instrument;

use crate::http::state::AppState;
use crate::judging::engine::EngineHandle;
use crate::keys::MissingKey;
use crate::store::{Claimed, DRAFT, Decided};
use crate::support::id::made_at;

const POLL: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);
const PAUSE_FOR_KEY: Duration = Duration::from_secs(10);
const PAUSE_FOR_SUSPECTS: Duration = Duration::from_secs(5);
const JOBS_PER_CLAIM: u64 = 256;
/// After this long, a worker commits what it has and gives way to any other connector that has work.
const TURN: Duration = Duration::from_secs(3);
const MOST_FAILURES: u32 = 3;
/// Restarts are no fault of a job's, so only one that meets them again and again is set aside.
const MOST_INTERRUPTIONS: u32 = 12;

/// What one worker takes from the queue. A file can take a minute, so it never holds an alert's place.
#[derive(Clone, Copy)]
pub enum Work {
    Alerts,
    Files,
}

pub async fn run(gateway: Arc<AppState>, id: String, work: Work) {
    let Some(replayer) = &gateway.replayer else {
        return;
    };
    let worker = Worker {
        gateway: &gateway,
        replayer,
        id,
    };
    let mut queued = gateway.jobs_queued.subscribe();
    loop {
        queued.mark_unchanged();
        let goes_on = match worker.work(work).await {
            Ok(true) => !gateway.stopping.is_cancelled(),
            // A flood of alerts would wake it for each one.
            Ok(false) if matches!(work, Work::Files) => gateway.sleep(POLL).await,
            Ok(false) => gateway.rest(&mut queued, POLL).await,
            Err(error) => {
                tracing::error!("jobs wait, because the worker cannot go on: {error:#}");
                worker.recover().await
            }
        };
        if !goes_on {
            return;
        }
    }
}

enum Attempt {
    Judged(Box<(Judgement, Option<RedactedAlert>)>),
    Committed,
    Failed,
    NotReached,
}

struct Worker<'a> {
    gateway: &'a AppState,
    replayer: &'a EngineHandle,
    id: String,
}

impl Worker<'_> {
    /// Returns whether there was any. A panic must not end the task, whose leases would be renewed for ever.
    async fn work(&self, work: Work) -> Result<bool> {
        let round = match work {
            Work::Alerts => self.round().boxed(),
            Work::Files => self.analyse_a_file().boxed(),
        };
        match AssertUnwindSafe(round).catch_unwind().await {
            Ok(outcome) => outcome,
            Err(_) => self.single_out().await.and(Err(anyhow!("it panicked"))),
        }
    }

    /// A verdict that can never be stored must not hold up those that were claimed with it.
    async fn finish(&self, connector_id: &str, decided: Vec<Decided>) -> Result<()> {
        if let Err(error) = self
            .gateway
            .store
            .finish(&self.id, connector_id, decided)
            .await
        {
            // In an outage this fails too, and the jobs are handed back once it is over.
            let _ = self.single_out().await;
            return Err(error);
        }
        self.gateway.jobs_done.send_replace(());
        Ok(())
    }

    async fn single_out(&self) -> Result<()> {
        self.gateway
            .store
            .single_out(&self.id, PAUSE_FOR_SUSPECTS)
            .await
    }

    /// An outage is not the alerts' fault: they go back to the queue at no cost, and wait for it to end.
    async fn recover(&self) -> bool {
        loop {
            let is_well = self.gateway.store.hand_back(&self.id).await.is_ok()
                && self.replayer.engine.check().await.is_ok();
            let goes_on = self.gateway.sleep(PAUSE_AFTER_FAULT).await;
            if is_well || !goes_on {
                return goes_on;
            }
        }
    }

    /// Gives each connector one turn, so that a flood on one does not starve another. Returns whether there was work.
    async fn round(&self) -> Result<bool> {
        let mut worked = false;
        for (connector_id, backlog) in self.gateway.store.busy_lanes().await? {
            if self.gateway.stopping.is_cancelled() {
                break;
            }
            let share = backlog
                .unsigned_abs()
                .div_ceil(self.gateway.settings.replays as u64)
                .min(JOBS_PER_CLAIM);
            let jobs = self
                .gateway
                .store
                .claim(&self.id, &connector_id, share)
                .await?;
            if !jobs.is_empty() {
                worked = true;
                self.replayer.catch_up(&self.gateway.store).await?;
                let span = tracing::info_span!("turn", jobs = jobs.len());
                self.turn(&connector_id, jobs).instrument(span).await?;
            }
        }
        Ok(worked)
    }

    async fn turn(&self, connector_id: &str, jobs: Vec<Claimed>) -> Result<()> {
        let mut attempts = self.attempt(connector_id, &jobs).await?;
        for (job, attempt) in jobs.iter().zip(&mut attempts) {
            if matches!(attempt, Attempt::Failed) && self.is_hopeless(job).await? {
                *attempt = Attempt::Judged(Box::new((self.replayer.engine.give_up(), None)));
            }
        }
        self.commit(connector_id, &jobs, &mut attempts).await?;
        if !attempts
            .iter()
            .all(|attempt| matches!(attempt, Attempt::Committed))
        {
            self.gateway.store.hand_back(&self.id).await?;
        }
        Ok(())
    }

    /// Stores the verdicts that have been reached so far.
    async fn commit(
        &self,
        connector_id: &str,
        jobs: &[Claimed],
        attempts: &mut [Attempt],
    ) -> Result<()> {
        let (mut decided, mut reached) = (Vec::new(), Vec::new());
        for (job, attempt) in jobs
            .iter()
            .zip(attempts)
            .filter(|(_, attempt)| matches!(attempt, Attempt::Judged(_)))
        {
            let Attempt::Judged(judged) = std::mem::replace(attempt, Attempt::Committed) else {
                continue;
            };
            let (judgement, redacted) = *judged;
            tracing::info!(
                job = job.id(),
                verdict = judgement.verdict.code(),
                reason = judgement.reason,
                "judged"
            );
            reached.push((judgement.verdict, made_at(job.id())));
            decided.push(job.decide(judgement, redacted));
        }
        self.finish(connector_id, decided).await?;
        for (verdict, received_at) in &reached {
            self.gateway
                .metrics
                .verdicts
                .add(&[("verdict", verdict.code())], 1);
            self.gateway
                .metrics
                .verdict_seconds
                .observe((chrono::Utc::now() - received_at).as_seconds_f64());
        }
        Ok(())
    }

    /// Judges until another connector is due its turn, or a sandbox fails. It says how each job fared, in their order.
    async fn attempt(&self, connector_id: &str, jobs: &[Claimed]) -> Result<Vec<Attempt>> {
        let (mut attempts, mut ready) = (Vec::new(), Vec::new());
        for (position, job) in jobs.iter().enumerate() {
            let alert = job.input.as_ref().inspect_err(|error| {
                tracing::error!(job = job.id(), "cannot read the alert: {error:#}")
            });
            let alert = alert
                .ok()
                .filter(|_| job.interruptions() < MOST_INTERRUPTIONS);
            attempts.push(if alert.is_some() {
                Attempt::NotReached
            } else {
                Attempt::Failed
            });
            ready.extend(alert.map(|alert| (position, alert)));
        }
        let mut batch = self.replayer.engine.batch();
        // A proposal is claimed alone. The database is not trusted, so it is validated again here.
        let judged = match (jobs.first().and_then(Claimed::proposal), ready.first()) {
            (Some(proposal), Some((_, alert))) => {
                let spec = serde_json::from_str(proposal)
                    .ok()
                    .and_then(|spec| InvestigationSpec::from_json(spec).ok());
                let Some(spec) = spec else {
                    return Ok(vec![Attempt::Failed]);
                };
                let batch = &mut batch;
                stream::once(async move { (0, batch.investigate(alert, &spec).await) }).boxed()
            }
            _ => batch
                .judge_all(Vec::from_iter(ready.iter().map(|(_, alert)| *alert)))
                .boxed(),
        };
        let judged =
            judged.map(|(at, judgement)| (ready[at].0, judgement, RedactedAlert::of(ready[at].1)));
        let mut judged = std::pin::pin!(AssertUnwindSafe(judged).catch_unwind());
        let mut ends = Instant::now() + TURN;
        while let Some(next) = judged.next().await {
            match next {
                Ok((position, judgement, _)) if judgement.verdict == Verdict::SandboxError => {
                    attempts[position] = Attempt::Failed;
                    break;
                }
                Ok((position, judgement, redacted)) => {
                    attempts[position] = Attempt::Judged(Box::new((judgement, Some(redacted))))
                }
                // Any of the rest may have caused the panic. Each is tried alone next.
                Err(_) => attempts
                    .iter_mut()
                    .filter(|attempt| matches!(attempt, Attempt::NotReached))
                    .for_each(|rest| *rest = Attempt::Failed),
            }
            if self.gateway.stopping.is_cancelled() {
                break;
            }
            if Instant::now() > ends {
                self.commit(connector_id, jobs, &mut attempts).await?;
                if self
                    .gateway
                    .store
                    .busy_lanes()
                    .await?
                    .iter()
                    .any(|(other, _)| other != connector_id)
                {
                    break;
                }
                ends = Instant::now() + TURN;
            }
        }
        Ok(attempts)
    }

    /// Returns whether there was one.
    async fn analyse_a_file(&self) -> Result<bool> {
        let (
            AppState {
                store,
                metrics,
                stopping,
                ..
            },
            engine,
        ) = (self.gateway, &self.replayer.engine);
        let Some((job, record)) = store.claim_file(&self.id).await? else {
            return Ok(false);
        };
        let (file, mut settings) = (
            store.file_of(job.id()).await?,
            self.gateway.settings.files_with_rules_and_keys()?,
        );
        match job.proposal() {
            Some(rule) => {
                settings.rules = vec![Source {
                    name: DRAFT.to_owned(),
                    text: rule.to_owned(),
                }]
            }
            None => settings.rules.extend(store.approved_rules().await?),
        }
        let sample = job.input.as_ref().inspect_err(|error| {
            tracing::error!(job = job.id(), "cannot read the file: {error:#}")
        });
        let mut report = engine.give_up_on_file(&file.name, file.size.unsigned_abs(), &settings);
        if let Some((sample, analysis)) = sample
            .ok()
            .zip(record.analysis)
            .filter(|_| job.interruptions() < MOST_INTERRUPTIONS)
        {
            match stopping
                .run_until_cancelled(
                    AssertUnwindSafe(engine.analyse(sample, analysis, &settings)).catch_unwind(),
                )
                .await
            {
                Some(analysed) => report = analysed.unwrap_or(report),
                None => return store.hand_back(&self.id).await.map(|()| false),
            }
        }
        let verdict = report.judgement.verdict;
        if verdict != Verdict::SandboxError || self.is_hopeless(&job).await? {
            tracing::info!(
                job = job.id(),
                verdict = verdict.code(),
                reason = report.judgement.reason,
                "analysed"
            );
            self.finish(
                &record.connector_id,
                vec![job.report(file, report, &settings)],
            )
            .await?;
            metrics.verdicts.add(&[("verdict", verdict.code())], 1);
        }
        Ok(true)
    }

    /// Puts a failed job off for another try, unless it has had its last.
    async fn is_hopeless<T>(&self, job: &Claimed<T>) -> Result<bool> {
        let postpone = async |failures, pause| {
            self.gateway
                .store
                .postpone(&self.id, job.id(), failures, pause)
                .await
                .map(|()| false)
        };
        if job
            .input
            .as_ref()
            .is_err_and(anyhow::Error::is::<MissingKey>)
        {
            return postpone(job.failures(), PAUSE_FOR_KEY).await;
        }
        self.replayer.engine.check().await?;
        let failures = job.failures() + 1;
        if failures < MOST_FAILURES && job.interruptions() < MOST_INTERRUPTIONS {
            return postpone(failures, PAUSE_AFTER_FAULT * failures).await;
        }
        tracing::error!(job = job.id(), "set aside after too many tries");
        Ok(true)
    }
}
