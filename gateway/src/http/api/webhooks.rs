//! Takes a sender's alerts, and tells it what became of them.

use std::sync::Arc;
use std::time::Duration;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, get, post, web};
use governor::clock::Clock;
use sentinelsandbox_connectors::delivery::plain_id;
use sentinelsandbox_engine::{LIMITATION, Verdict};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::connector::{Authenticated, Connector};
use crate::http::access::{self, Viewer};
use crate::http::input::Filter;
use crate::http::problem::Problem;
use crate::http::state::AppState;
use crate::http::{Answer, State, peer};
use crate::store::{JobRecord, JobState, Receipt, Submission};

/// Senders give up after a minute.
const LONGEST_WAIT: f64 = 55.0;
const POLL: Duration = Duration::from_millis(250);
/// A larger body is parsed off the server's threads.
const LARGEST_INLINE_BODY: usize = 64 << 10;

pub fn routes(routes: &mut ServiceConfig) {
    routes.service(receive_webhook).service(poll_receipt);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Patience {
    /// How many seconds to wait for the verdicts, up to 55.
    wait: Option<String>,
}

impl Patience {
    pub fn duration(&self) -> Answer<Duration> {
        let seconds = self
            .wait
            .as_deref()
            .map_or(Some(0.0), |wait| wait.parse::<f64>().ok())
            .filter(|seconds| *seconds >= 0.0);
        let seconds =
            seconds.ok_or_else(|| Problem::bad_request("`wait` must be a number of seconds"))?;
        Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT)))
    }
}

/// A job with no request text: a sender's workflow may render or evaluate what it is given.
#[derive(Serialize, ToSchema)]
pub struct JobForSender {
    id: String,
    alert_id: String,
    state: JobState,
    #[schema(value_type = Option<String>)]
    verdict: Option<Verdict>,
    reason: Option<String>,
    class: Option<String>,
    summary: Option<String>,
    limitation: Option<String>,
}

impl JobForSender {
    fn queued(id: &str, alert_id: &str) -> Self {
        let (id, alert_id, state) = (id.to_owned(), plain_id(alert_id), JobState::Queued);
        Self {
            id,
            alert_id,
            state,
            verdict: None,
            reason: None,
            class: None,
            summary: None,
            limitation: None,
        }
    }
}

impl From<JobRecord> for JobForSender {
    fn from(job: JobRecord) -> Self {
        let waiting = Self {
            state: job.state,
            ..Self::queued(&job.id, &job.alert.id)
        };
        let Some((judgement, _)) = job.decision else {
            return waiting;
        };
        Self {
            verdict: Some(judgement.verdict),
            reason: Some(judgement.reason),
            class: judgement.class,
            summary: Some(judgement.summary),
            limitation: Some(judgement.limitation),
            ..waiting
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Progress {
    state: JobState,
    /// Once all are done: one line for a playbook to post as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    jobs: Vec<JobForSender>,
}

/// Take alerts from a connector's sender
#[utoipa::path(
    params(Patience),
    request_body(content = Object, description = "The vendor's own body"),
    responses(
        (status = 202, body = Progress, description = "All are stored. `Location` says where to poll"),
        (status = 200, body = Progress, description = "All were judged within `wait`"),
    ),
    security(("sender" = []))
)]
#[post("/v1/webhooks/{name}")]
async fn receive_webhook(
    request: HttpRequest,
    body: web::Payload,
    name: web::Path<String>,
    patience: Filter<Patience>,
    gateway: State,
) -> Answer {
    let (connector, patience) = (
        gateway.connectors.named(&name).await?,
        patience.0.duration()?,
    );
    let accepted = accept(&request, body, &connector, &gateway).await;
    let (receipt, alert_ids) =
        accepted.inspect_err(|problem| note_refusal(&request, &connector, problem, &gateway))?;
    gateway.jobs_queued.send_replace(());
    gateway
        .metrics
        .alerts_accepted
        .add(&[("connector", &name)], alert_ids.len());
    tracing::debug!(receipt = receipt.id, alerts = alert_ids.len(), "accepted");

    // The alerts are stored, so a database that fails from here on must not turn the answer into a refusal.
    let looked_up = if receipt.is_new && patience.is_zero() {
        None
    } else {
        progress(&gateway, &receipt, patience).await.ok()
    };
    let progress = looked_up.unwrap_or_else(|| {
        let jobs = receipt
            .job_ids
            .iter()
            .zip(&alert_ids)
            .map(|(id, alert_id)| JobForSender::queued(id, alert_id));
        Progress {
            state: JobState::Queued,
            comment: None,
            jobs: jobs.collect(),
        }
    });
    let state = if patience.is_zero() {
        JobState::Queued
    } else {
        progress.state
    };
    Ok(answer(
        &request,
        &connector,
        &receipt,
        Progress { state, ..progress },
        &gateway,
    ))
}

/// Ask what became of a webhook's alerts
#[utoipa::path(
    params(Patience),
    responses((status = 202, body = Progress, description = "Some still wait"), (status = 200, body = Progress)),
    security(("sender" = []), ("role" = ["viewer"]))
)]
#[get("/v1/webhooks/{name}/receipts/{id}")]
async fn poll_receipt(
    request: HttpRequest,
    path: web::Path<(String, String)>,
    patience: Filter<Patience>,
    gateway: State,
) -> Answer {
    let (name, id) = path.into_inner();
    let connector = gateway.connectors.named(&name).await?;
    if Viewer::of(&request).is_err() {
        access::sender(&request, None, &connector, &gateway).await?;
    }
    let receipt = gateway
        .store
        .receipt(&id)
        .await?
        .filter(|receipt| receipt.connector_id == connector.stored.id);
    let receipt = receipt.ok_or_else(|| Problem::not_found("receipt"))?;
    let progress = progress(&gateway, &receipt, patience.0.duration()?).await?;
    Ok(answer(&request, &connector, &receipt, progress, &gateway))
}

/// Stores a webhook, and gives its alerts' own ids.
async fn accept(
    request: &HttpRequest,
    body: web::Payload,
    connector: &Arc<Connector>,
    gateway: &State,
) -> Answer<(Receipt, Vec<String>)> {
    let webhook = admit(request, body, connector, gateway).await?;
    let is_small = webhook.body().len() <= LARGEST_INLINE_BODY;
    let (shared, sender) = (gateway.clone(), Arc::clone(connector));
    let normalise = move || normalise(&webhook, &sender, &shared);
    let (submission, alert_ids) = if is_small {
        normalise()?
    } else {
        web::block(normalise).await??
    };
    Ok((gateway.intake.accept(submission).await?, alert_ids))
}

/// Authenticates a sender's body, and counts it against the connector's rate.
pub async fn admit(
    request: &HttpRequest,
    body: web::Payload,
    connector: &Connector,
    gateway: &AppState,
) -> Answer<Authenticated> {
    let webhook = access::sender(request, Some(body), connector, gateway).await?;
    // Only now, so that strangers cannot use up the quota.
    if let Some(limiter) = &connector.limiter {
        limiter.check().map_err(|until| {
            let message = format!(
                "this connector takes {} requests a second",
                connector.stored.settings.rate_limit
            );
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message)
                .retry_after(until.wait_time_from(limiter.clock().now()))
        })?;
    }
    Ok(webhook)
}

/// Lets the connector's page and the metrics say why a sender was refused.
pub fn note_refusal(
    request: &HttpRequest,
    connector: &Connector,
    problem: &Problem,
    gateway: &AppState,
) {
    gateway.metrics.requests_refused.add(
        &[
            ("connector", &connector.stored.name),
            ("code", problem.code),
        ],
        1,
    );
    let source = peer::source(request, &gateway.settings);
    gateway
        .refusals
        .note(&connector.stored.id, problem.code, &problem.message, source);
}

fn normalise(
    webhook: &Authenticated,
    connector: &Connector,
    gateway: &AppState,
) -> Answer<(Submission, Vec<String>)> {
    let alerts = connector
        .vendor
        .receive(webhook.body(), &connector.stored.settings.reading())?;
    let most = gateway.settings.max_alerts_per_request;
    if alerts.len() > most {
        let message = format!(
            "the body holds {} alerts; send at most {most} at a time",
            alerts.len()
        );
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_many_alerts",
            message,
        ));
    }
    let submission = gateway
        .store
        .webhook(&connector.stored.id, webhook, &alerts)?;
    Ok((
        submission,
        alerts
            .iter()
            .map(|received| sentinelsandbox_engine::neutralise(&received.alert.id))
            .collect(),
    ))
}

/// A receipt's jobs, once all are done or patience has run out.
pub async fn progress(
    gateway: &AppState,
    receipt: &Receipt,
    patience: Duration,
) -> Answer<Progress> {
    let deadline = Instant::now() + patience;
    let mut done = gateway.jobs_done.subscribe();
    while !gateway.store.are_done(&receipt.job_ids).await? {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() || !gateway.rest(&mut done, left.min(POLL)).await {
            break;
        }
    }
    let jobs: Vec<_> = gateway
        .store
        .jobs(&receipt.job_ids)
        .await?
        .into_iter()
        .map(JobForSender::from)
        .collect();
    let is_done = jobs.iter().all(|job| job.state == JobState::Done);
    Ok(Progress {
        state: if is_done {
            JobState::Done
        } else {
            JobState::Queued
        },
        comment: is_done.then(|| comment(&jobs)),
        jobs,
    })
}

pub fn answer(
    request: &HttpRequest,
    connector: &Connector,
    receipt: &Receipt,
    progress: Progress,
    gateway: &AppState,
) -> HttpResponse {
    let base_url = peer::base_url(request, &gateway.settings);
    let location = (
        header::LOCATION,
        format!(
            "{base_url}{}/receipts/{}",
            connector.stored.path(),
            receipt.id
        ),
    );
    if progress.state == JobState::Done {
        HttpResponse::Ok().insert_header(location).json(progress)
    } else {
        HttpResponse::Accepted()
            .insert_header(location)
            .insert_header((header::RETRY_AFTER, "1"))
            .json(progress)
    }
}

fn comment(jobs: &[JobForSender]) -> String {
    let count = |verdict: Verdict| {
        let count = jobs
            .iter()
            .filter(|job| job.verdict == Some(verdict))
            .count();
        (count > 0).then(|| format!("{count} {}", verdict.code()))
    };
    match jobs {
        [] => "SentinelSandbox: there was no alert to judge.".to_owned(),
        [
            JobForSender {
                verdict: Some(verdict),
                summary: Some(summary),
                limitation: Some(limitation),
                ..
            },
        ] => {
            format!(
                "SentinelSandbox: {}. {summary} {limitation}",
                verdict.code()
            )
        }
        _ => format!(
            "SentinelSandbox: {}. {LIMITATION}",
            Vec::from_iter(Verdict::ALL.into_iter().filter_map(count)).join(", ")
        ),
    }
}
