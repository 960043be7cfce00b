//! Tells a sender what became of its alerts or its file.

use std::borrow::Cow;
use std::time::Duration;

use actix_web::http::header;
use actix_web::{HttpRequest, HttpResponse};
use anyhow::Result;
use sentinelsandbox_connectors::delivery::plain_id;
use sentinelsandbox_connectors::intake::CARRIES_FILE;
use sentinelsandbox_engine::twin::TwinResult;
use sentinelsandbox_engine::{LIMITATION, Priority, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::connector::{Connector, Skipped};
use crate::domain::{JobId, JobRecord, JobState, Receipt};
use crate::http::peer;
use crate::http::problem::{HttpResult, Problem};
use crate::http::state::AppState;
use crate::store::Store;

/// The most seconds that a request is kept waiting. Senders give up after a minute.
const LONGEST_WAIT: f64 = 55.0;
/// How many whole jobs are in memory at a time.
const READ_TOGETHER: usize = 200;

/// The query that asks for verdicts in the same response.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WaitParam {
    /// How many seconds to wait for the verdicts, up to 55.
    wait: Option<String>,
}

impl WaitParam {
    /// How long to wait, which is no time at all unless the query says.
    pub fn duration(&self) -> HttpResult<Duration> {
        let Some(wait) = &self.wait else {
            return Ok(Duration::ZERO);
        };
        match wait.parse::<f64>() {
            Ok(seconds) if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT))),
            _ => Err(Problem::bad_request("`wait` must be a number of seconds")),
        }
    }
}

/// A job with no request text: a sender's workflow may render or evaluate what it is given.
#[derive(Serialize, ToSchema)]
pub struct JobForSender {
    #[schema(value_type = String)]
    id: JobId,
    alert_id: String,
    state: JobState,
    #[schema(value_type = Option<String>)]
    verdict: Option<Verdict>,
    reason: Option<String>,
    class: Option<String>,
    summary: Option<String>,
    #[schema(value_type = Option<String>)]
    priority: Option<Priority>,
    next_step: Option<String>,
    limitation: Option<String>,
    /// If the host has a twin: `waiting`, or its result. Close nothing while it is `waiting`.
    #[serde(skip_serializing_if = "Option::is_none")]
    twin_result: Option<&'static str>,
    /// Whether its alert should not be closed, whatever the verdict.
    stays_open: bool,
}

impl JobForSender {
    fn queued(id: &JobId, alert_id: &str) -> Self {
        Self {
            id: id.clone(),
            alert_id: plain_id(alert_id),
            state: JobState::Queued,
            verdict: None,
            reason: None,
            class: None,
            summary: None,
            priority: None,
            next_step: None,
            limitation: None,
            twin_result: None,
            stays_open: true,
        }
    }

    /// Those of these jobs that exist, as they stand now.
    pub async fn read(store: &Store, ids: &[JobId]) -> Result<Vec<Self>> {
        let mut jobs = Vec::new();
        for ids in ids.chunks(READ_TOGETHER) {
            let records = store.jobs(ids).await?;
            let followed_up = store.followed_up(ids).await?;
            for record in records {
                let mut job = Self::of(record);
                // A sender that asks late must not close what a later job has confirmed.
                job.stays_open |= followed_up.contains(&job.id);
                jobs.push(job);
            }
        }
        Ok(jobs)
    }

    fn of(job: JobRecord) -> Self {
        let waiting = Self {
            state: job.state,
            priority: job.priority(),
            twin_result: match job.twin() {
                Some(answer) => Some(answer.result.code()),
                None => job.awaits_twin().then_some("waiting"),
            },
            ..Self::queued(&job.id, &job.alert.id)
        };
        let Some(judgement) = job.standing().map(Cow::into_owned) else {
            return waiting;
        };
        let twin = job.twin().map(|answer| answer.result);
        let twin_objects = matches!(twin, Some(TwinResult::Effect | TwinResult::Error));
        Self {
            next_step: judgement.next_step(),
            verdict: Some(judgement.verdict),
            reason: Some(judgement.reason),
            class: judgement.class,
            summary: Some(judgement.summary),
            limitation: Some(judgement.limitation),
            stays_open: !job.may_close() || job.origin.contains_key(CARRIES_FILE) || twin_objects,
            ..waiting
        }
    }
}

/// How far the jobs of one request have come.
#[derive(Serialize, ToSchema)]
pub struct Progress {
    pub state: JobState,
    /// Once all are done: one line for a playbook to post as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    jobs: Vec<JobForSender>,
    /// The body's records that could not be read, on a connector that skips them.
    #[serde(skip_serializing_if = "Skipped::is_empty")]
    #[schema(required = false)]
    pub skipped: Skipped,
}

impl Progress {
    /// The progress of jobs that were queued just now, each given with the sender's id for its
    /// alert.
    pub fn queued(receipt: &Receipt, alert_ids: &[String]) -> Self {
        let jobs = receipt.job_ids.iter().zip(alert_ids);
        Self {
            state: JobState::Queued,
            comment: None,
            jobs: jobs
                .map(|(id, alert_id)| JobForSender::queued(id, alert_id))
                .collect(),
            skipped: Skipped::default(),
        }
    }

    /// The progress of a receipt's jobs, once all are done or `wait` has passed.
    pub async fn wait_for(app: &AppState, receipt: &Receipt, wait: Duration) -> HttpResult<Self> {
        if !wait.is_zero() {
            app.waiters.wait_for(&receipt.job_ids, wait).await;
        }
        let jobs = JobForSender::read(&app.store, &receipt.job_ids).await?;
        if jobs.iter().all(|job| job.state == JobState::Done) {
            Ok(Self {
                state: JobState::Done,
                comment: Some(comment(&jobs)),
                jobs,
                skipped: Skipped::default(),
            })
        } else {
            Ok(Self {
                state: JobState::Queued,
                comment: None,
                jobs,
                skipped: Skipped::default(),
            })
        }
    }

    /// The response: 200 if all is done and otherwise 202, with the address to poll.
    pub fn respond(
        self,
        request: &HttpRequest,
        connector: &Connector,
        receipt: &Receipt,
        app: &AppState,
    ) -> HttpResponse {
        let base_url = peer::base_url(request, &app.settings);
        let path = connector.stored.path();
        let location = (
            header::LOCATION,
            format!("{base_url}{path}/receipts/{}", receipt.id),
        );
        if self.state == JobState::Done {
            return HttpResponse::Ok().insert_header(location).json(self);
        }
        HttpResponse::Accepted()
            .insert_header(location)
            .insert_header((header::RETRY_AFTER, "1"))
            .json(self)
    }
}

/// One line on some jobs that are done: a single job's verdict in full, or a count of each verdict.
fn comment(jobs: &[JobForSender]) -> String {
    if jobs.is_empty() {
        return "SentinelSandbox: there was no alert to judge.".to_owned();
    }
    if let [job] = jobs
        && let Some(verdict) = job.verdict
        && let Some(summary) = &job.summary
        && let Some(priority) = job.priority
        && let Some(limitation) = &job.limitation
    {
        let step = job.next_step.as_ref();
        let step = step.map_or_else(String::new, |step| format!(" Next step: {step}"));
        let twin = job
            .twin_result
            .map_or_else(String::new, |it| format!(" Twin: {it}."));
        return format!(
            "SentinelSandbox: {}. {summary} Priority: {priority}.{step}{twin} {limitation}",
            verdict.code()
        );
    }
    let mut counts = Vec::new();
    for verdict in Verdict::ALL {
        let count = jobs
            .iter()
            .filter(|job| job.verdict == Some(verdict))
            .count();
        if count > 0 {
            counts.push(format!("{count} {}", verdict.code()));
        }
    }
    let highest = jobs.iter().filter_map(|job| job.priority).max();
    let highest = highest.map_or_else(String::new, |it| format!(" Highest priority: {it}."));
    format!(
        "SentinelSandbox: {}.{highest} {LIMITATION}",
        counts.join(", ")
    )
}
