//! Jobs and campaigns, as an analyst reads them.

use actix_web::web::Json;
use actix_web::{HttpRequest, HttpResponse, get, web};
use chrono::{DateTime, Utc};
use sentinelsandbox_engine::files::Analysis;
use sentinelsandbox_engine::twin::TwinAnswer;
use sentinelsandbox_engine::{
    Evidence, FiredRule, NamedComparison, Part, Priority, RedactedAlert, Verdict, Versions,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::progress::JobForSender;
use crate::domain::{
    Campaign, CampaignId, DeliveryRecord, JobFilter, JobId, JobRecord, JobState, Note,
    SuppressionId, TimelineEntry, Triage, time_of_event,
};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::{AppState, State};
use crate::http::{access, sender};

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_jobs)
        .service(show_job)
        .service(show_timeline)
        .service(list_campaigns);
}

/// One job: the replay of an alert or the analysis of a file, with its verdict once it is done.
#[derive(Serialize, ToSchema)]
pub struct Job {
    #[schema(value_type = String)]
    id: JobId,
    state: JobState,
    connector: String,
    received_at: DateTime<Utc>,
    /// The job that this one replays.
    #[schema(value_type = Option<String>)]
    replay_of: Option<JobId>,
    /// It tries what the advisor's model proposed.
    is_proposal: bool,
    /// For a file, `static` or `dynamic`. Its `alert` then has the file's SHA-256 as `id`, and its name as `path`.
    analysis: Option<&'static str>,
    #[schema(value_type = Object)]
    alert: RedactedAlert,
    raw_available: bool,
    /// The job that replays its alert on a twin. That job's evidence covers `twin`.
    #[schema(value_type = Option<String>)]
    twin_job_id: Option<JobId>,
    /// Under a legal hold.
    held: bool,
    #[serde(flatten)]
    decision: Decision,
    /// An analyst's verdict. The engine's stays in `verdict`.
    overruled: Option<Note>,
    /// Its first delivery to the connector's `destination`.
    delivery: Option<DeliveryRecord>,
    /// Its deliveries to every destination, overrulings too, oldest first.
    deliveries: Vec<DeliveryRecord>,
    /// When its request was made, if the log says.
    event_at: Option<DateTime<Utc>>,
    /// Every rule that fired, each with its `id`, and any `name`, `class` and `matched`.
    #[schema(value_type = Vec<Object>)]
    rules: Vec<FiredRule>,
    triage: Option<Triage>,
    owner: Option<String>,
    #[schema(value_type = Option<String>)]
    suppressed_by: Option<SuppressionId>,
}

/// The fields of a job's judgement.
/// Each is null until the job is done.
#[derive(Default, Serialize, ToSchema)]
struct Decision {
    decided_at: Option<DateTime<Utc>>,
    #[schema(value_type = Option<String>)]
    verdict: Option<Verdict>,
    reason: Option<String>,
    class: Option<String>,
    summary: Option<String>,
    /// Whether a person should look: `none`, `low`, `medium`, `high` or `critical`. It follows an overruling.
    #[schema(value_type = Option<String>)]
    priority: Option<Priority>,
    /// The parameter, rule or missing part that decided a verdict which neither confirms nor clears.
    cause: Option<String>,
    /// On a route that has a suppression: where other inputs act or are in doubt. `*` says that there may be more.
    other_parameters: Option<Vec<String>>,
    /// What to log, install or check after such a verdict.
    next_step: Option<String>,
    #[schema(value_type = Option<Object>)]
    evidence: Option<Evidence>,
    /// One trial on the vulnerable fixture, beside its control.
    #[schema(value_type = Option<Object>)]
    comparison: Option<NamedComparison>,
    #[schema(value_type = Option<Vec<String>>)]
    missing: Option<Vec<Part>>,
    trials: Option<u32>,
    mirror: Option<String>,
    /// Why no mirror applied, if one describes the host.
    mirror_not_applied: Option<String>,
    #[schema(value_type = Option<Object>)]
    versions: Option<Versions>,
    isolation: Option<String>,
    limitation: Option<String>,
    /// What the request did on its twin. It comes after the verdict, and only if the host has a twin.
    #[schema(value_type = Option<Object>)]
    twin: Option<TwinAnswer>,
}

impl From<JobRecord> for Job {
    fn from(job: JobRecord) -> Self {
        let priority = job.priority();
        let delivery = job.first_delivery().cloned();
        let decision = job.decision.map(|(judgement, decided_at)| Decision {
            decided_at: Some(decided_at),
            priority,
            cause: judgement.cause(&job.alert),
            next_step: judgement.next_step(),
            comparison: judgement.named_comparison(),
            other_parameters: Some(judgement.other_parameters),
            verdict: Some(judgement.verdict),
            reason: Some(judgement.reason),
            class: judgement.class,
            summary: Some(judgement.summary),
            evidence: judgement.evidence,
            missing: Some(judgement.missing),
            trials: Some(judgement.trials),
            mirror: judgement.mirror,
            mirror_not_applied: judgement.mirror_not_applied,
            versions: Some(judgement.versions),
            isolation: Some(judgement.isolation),
            limitation: Some(judgement.limitation),
            twin: judgement.twin,
        });
        Self {
            id: job.id,
            state: job.state,
            connector: job.connector,
            received_at: job.received_at,
            replay_of: job.parent_id,
            is_proposal: job.kind.is_proposal(),
            analysis: job.kind.analysis().map(Analysis::code),
            event_at: time_of_event(&job.alert),
            rules: job.alert.rules(),
            alert: job.alert,
            raw_available: job.raw_available,
            held: job.held,
            twin_job_id: job.twin_job_id,
            decision: decision.unwrap_or_default(),
            overruled: job.overruling,
            delivery,
            deliveries: job.deliveries,
            triage: job.triage,
            owner: job.owner,
            suppressed_by: job.suppressed_by,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Jobs {
    jobs: Vec<Job>,
    /// Send it as `after` for the next page.
    next: Option<String>,
}

/// List and search jobs
#[utoipa::path(params(JobFilter), responses((status = 200, body = Jobs)), security(("role" = ["viewer"])))]
#[get("/v1/jobs")]
async fn list_jobs(_: Viewer, filter: Filter<JobFilter>, app: State) -> HttpResult<Json<Jobs>> {
    let page = app.store.list_jobs(&filter.0).await?;
    Ok(Json(Jobs {
        jobs: page.items.into_iter().map(Job::from).collect(),
        next: page.next,
    }))
}

/// Show a job
///
/// The sender of its alert may ask too, and gets a `JobForSender`.
#[utoipa::path(responses((status = 200, body = Job)), security(("role" = ["viewer"]), ("sender" = [])))]
#[get("/v1/jobs/{id}")]
async fn show_job(request: HttpRequest, id: web::Path<String>, app: State) -> HttpResult {
    let id = JobId::from(id.into_inner());
    if Viewer::of(&request).is_ok() {
        return Ok(HttpResponse::Ok().json(Job::from(app.store.job(&id).await?)));
    }
    // Another connector's job gets the same answer as one that does not exist.
    match app.store.jobs(&[id]).await?.pop() {
        Some(job) if is_from_its_sender(&request, &job, &app).await => {
            let job = JobForSender::read(&app.store, &[job.id]).await?.pop();
            Ok(HttpResponse::Ok().json(job.ok_or_else(access::token_needed)?))
        }
        _ => Err(access::token_needed()),
    }
}

async fn is_from_its_sender(request: &HttpRequest, job: &JobRecord, app: &AppState) -> bool {
    let Ok(connector) = app.connectors.named(&job.connector).await else {
        return false;
    };
    // The name may have passed to a new connector since.
    connector.stored.id == job.connector_id && sender::check(request, &connector, app).await.is_ok()
}

#[derive(Serialize, ToSchema)]
struct Timeline {
    timeline: Vec<TimelineEntry>,
}

/// List what has happened to a job, oldest first
#[utoipa::path(responses((status = 200, body = Timeline)), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/timeline")]
async fn show_timeline(_: Viewer, id: web::Path<String>, app: State) -> HttpResult<Json<Timeline>> {
    let job = app.store.job(&id.into_inner().into()).await?;
    let timeline = app.store.timeline(&job.id).await?;
    Ok(Json(Timeline { timeline }))
}

/// Jobs from one source against one host, with no gap of an hour, over at most a day.
#[derive(Serialize, ToSchema)]
#[schema(as = Campaign)]
struct CampaignView {
    /// As `campaign`, it lists the jobs.
    #[schema(value_type = String)]
    id: CampaignId,
    first_at: DateTime<Utc>,
    last_at: DateTime<Utc>,
    jobs: i64,
    reproduced: i64,
    cleared: i64,
    /// The newest of its most urgent jobs.
    lead: Job,
}

impl From<Campaign> for CampaignView {
    fn from(campaign: Campaign) -> Self {
        Self {
            id: campaign.id,
            first_at: campaign.first_at,
            last_at: campaign.last_at,
            jobs: campaign.jobs,
            reproduced: campaign.reproduced,
            cleared: campaign.cleared,
            lead: campaign.lead.into(),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Campaigns {
    campaigns: Vec<CampaignView>,
    next: Option<String>,
}

/// List finished jobs by campaign
///
/// A campaign is open while any of its jobs is. Only `connector`, `triage`, `since`, `order`, `after` and `limit` apply.
#[utoipa::path(params(JobFilter), responses((status = 200, body = Campaigns)), security(("role" = ["viewer"])))]
#[get("/v1/campaigns")]
async fn list_campaigns(
    _: Viewer,
    filter: Filter<JobFilter>,
    app: State,
) -> HttpResult<Json<Campaigns>> {
    let page = app.store.campaigns(&filter.0).await?;
    Ok(Json(Campaigns {
        campaigns: page.items.into_iter().map(CampaignView::from).collect(),
        next: page.next,
    }))
}
