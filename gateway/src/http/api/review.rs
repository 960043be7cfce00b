//! What an analyst does to a job.

use actix_web::web::Json;
use actix_web::{HttpResponse, post, put, web};
use sentinelsandbox_engine::{Alert, Verdict};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::jobs::Job;
use crate::domain::JobId;
use crate::http::access::{Admin, Analyst};
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(replay_job)
        .service(view_raw_alert)
        .service(overrule_verdict)
        .service(hold_job);
}

/// Judge a job's alert or file again, as a new job
#[utoipa::path(responses((status = 202, body = Job)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/replay")]
async fn replay_job(caller: Analyst, id: web::Path<String>, app: State) -> HttpResult {
    let id = JobId::from(id.into_inner());
    let replay_id = app.store.replay(&caller.actor, &id).await?;
    app.signals.announce_queued();
    Ok(HttpResponse::Accepted().json(Job::from(app.store.job(&replay_id).await?)))
}

/// Why an analyst needs to see something raw.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reason {
    pub reason: String,
}

/// See a job's alert unredacted. The look and its reason are recorded
#[utoipa::path(responses((status = 200, body = Object, description = "In the alert schema")), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/raw")]
async fn view_raw_alert(
    caller: Analyst,
    id: web::Path<String>,
    body: Json<Reason>,
    app: State,
) -> HttpResult<Json<Alert>> {
    let id = JobId::from(id.into_inner());
    Ok(Json(
        app.store.view_raw(&caller.actor, &id, &body.reason).await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Overruling {
    #[schema(value_type = String)]
    verdict: Verdict,
    reason: String,
}

/// Overrule a verdict. The original stays, and the destinations are told
#[utoipa::path(responses((status = 200, body = Job)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/overrule")]
async fn overrule_verdict(
    caller: Analyst,
    id: web::Path<String>,
    body: Json<Overruling>,
    app: State,
) -> HttpResult<Json<Job>> {
    let id = JobId::from(id.into_inner());
    app.store
        .overrule(&caller.actor, &id, body.verdict, &body.reason)
        .await?;
    Ok(Json(app.store.job(&id).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Hold {
    held: bool,
}

/// Put a job's alert under a legal hold, or lift it
#[utoipa::path(responses((status = 200, body = Job)), security(("role" = ["admin"])))]
#[put("/v1/jobs/{id}/hold")]
async fn hold_job(
    caller: Admin,
    id: web::Path<String>,
    body: Json<Hold>,
    app: State,
) -> HttpResult<Json<Job>> {
    let id = JobId::from(id.into_inner());
    app.store.hold(&caller.actor, &id, body.held).await?;
    Ok(Json(app.store.job(&id).await?.into()))
}
