//! Analyses files, one at a time.

use std::panic::AssertUnwindSafe;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::files::{Analysis, FileReport, FileSettings, Sample, Source};

use super::held_jobs::{AfterFailure, Worker, is_interrupted_too_often};
use crate::domain::{DRAFT_RULE_NAME, JobKind, Permit};
use crate::judging::data_folder;
use crate::judging::finished::finished_file;
use crate::store::Claimed;

/// Takes the oldest file that is due to its verdict, and returns whether there was one.
pub async fn analyse_next_file(worker: &Worker) -> Result<bool> {
    let Some(claimed) = worker.store.claim_file(&worker.id).await? else {
        return Ok(false);
    };
    let job = &claimed.job;
    let file = worker.store.file_of(job.id()).await?;
    let (analysis, settings) = plan(worker, job.kind()).await?;

    let mut permit = Permit::Ordinary;
    if analysis == Analysis::Dynamic && claimed.input.is_ok() {
        permit = worker.store.use_permit(job).await?;
    }
    let approval = match &permit {
        Permit::Deep(approval) => Some(approval.as_ref()),
        Permit::Ordinary | Permit::Lapsed => None,
    };

    let analysing = analyse(worker, &claimed, analysis, &permit, &settings);
    let Some(report) = worker.signals.stopping.run_until_cancelled(analysing).await else {
        worker.hand_back().await?;
        return Ok(false);
    };
    let report = report.unwrap_or_else(|| {
        worker
            .engine
            .give_up_on_file(&file.name, file.size.unsigned_abs(), &settings)
    });
    let verdict = report.judgement.verdict;
    // An approval is for one try.
    if verdict == Verdict::SandboxError
        && approval.is_none()
        && worker.retry_or_give_up(&claimed).await? == AfterFailure::Requeued
    {
        return Ok(true);
    }

    tracing::info!(
        job = job.id().as_ref(),
        verdict = verdict.code(),
        reason = report.judgement.reason,
        "analysed"
    );
    let finished = finished_file(
        &worker.store.identity,
        job.clone(),
        &file,
        report,
        &settings,
        approval,
    );
    worker.finish(finished.map(|job| vec![job])).await?;
    worker
        .metrics
        .verdicts
        .add(&[("verdict", verdict.code())], 1);
    Ok(true)
}

/// How a job's file is to be analysed, and with which rules and keys.
async fn plan(worker: &Worker, kind: JobKind) -> Result<(Analysis, FileSettings)> {
    let mut settings = data_folder::file_settings(&worker.settings);
    match kind {
        JobKind::File(analysis) => {
            settings.rules.extend(worker.store.approved_rules().await?);
            for name in worker.store.damaged_rules().await? {
                let problem = "it is damaged in the database".to_owned();
                settings.unreadable_rules.insert(name, problem);
            }
            Ok((analysis, settings))
        }
        // The draft is tried without the admin's rules, so that a broken one of those is not blamed
        // on it.
        JobKind::RuleTrial { rule } => {
            settings.rules = vec![Source {
                name: DRAFT_RULE_NAME.to_owned(),
                text: rule,
            }];
            settings.unreadable_rules.clear();
            Ok((Analysis::Static, settings))
        }
        JobKind::Alert | JobKind::Investigation { .. } | JobKind::Twin { .. } => {
            bail!("an alert's job is in the files' queue")
        }
    }
}

/// The engine's report, unless the file cannot be opened, is not to be tried again, or causes a
/// panic.
async fn analyse(
    worker: &Worker,
    claimed: &Claimed<Sample>,
    analysis: Analysis,
    permit: &Permit,
    settings: &FileSettings,
) -> Option<FileReport> {
    let sample = match &claimed.input {
        Ok(_) if is_interrupted_too_often(&claimed.job) => return None,
        Ok(sample) => sample,
        Err(error) => {
            tracing::error!(
                job = claimed.job.id().as_ref(),
                "cannot read the file: {error:#}"
            );
            return None;
        }
    };
    let engine = &worker.engine;
    let analysing = async {
        match permit {
            Permit::Ordinary => engine.analyse(sample, analysis, settings).await,
            Permit::Deep(approval) => {
                engine
                    .analyse_deeply(sample, approval.depth(), settings)
                    .await
            }
            Permit::Lapsed => {
                engine.refuse_unapproved(&sample.name, sample.content.len() as u64, settings)
            }
        }
    };
    AssertUnwindSafe(analysing).catch_unwind().await.ok()
}
