//! Deep runs of files: asking for one, and deciding.

use actix_web::web::Json;
use actix_web::{HttpResponse, get, post, web};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::files::check_runnable;
use crate::domain::{Approval, ApprovalTerms, JobId, NewApproval};
use crate::http::access::{Admin, Analyst, Viewer};
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(ask_for_deep_run)
        .service(list_approvals)
        .service(approve_deep_run)
        .service(deny_deep_run);
}

/// Ask an admin to approve one run of a job's file with a memory dump, egress, or both
#[utoipa::path(responses((status = 201, body = Approval)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/approvals")]
async fn ask_for_deep_run(
    caller: Analyst,
    id: web::Path<String>,
    body: Json<NewApproval>,
    app: State,
) -> HttpResult {
    let id = JobId::from(id.into_inner());
    check_runnable(&id, &app).await?;
    body.check(&app.settings.files)?;
    let approval = app
        .store
        .ask_for_approval(&caller.actor, &id, body.into_inner())
        .await?;
    Ok(HttpResponse::Created().json(approval))
}

#[derive(Serialize, ToSchema)]
struct Approvals {
    approvals: Vec<Approval>,
}

/// List the latest 200 requests for deep runs, with those that wait for an admin first
#[utoipa::path(responses((status = 200, body = Approvals)), security(("role" = ["viewer"])))]
#[get("/v1/approvals")]
async fn list_approvals(_: Viewer, app: State) -> HttpResult<Json<Approvals>> {
    let approvals = app.store.approvals(None).await?;
    Ok(Json(Approvals { approvals }))
}

/// Approve a request, and queue its one run
#[utoipa::path(responses((status = 200, body = Approval)), security(("role" = ["admin"])))]
#[post("/v1/approvals/{id}/approve")]
async fn approve_deep_run(
    caller: Admin,
    id: web::Path<String>,
    terms: Json<ApprovalTerms>,
    app: State,
) -> HttpResult<Json<Approval>> {
    let (id, within) = (id.into_inner().into(), terms.time_to_start()?);
    let approval = app.store.approve_run(&caller.actor, &id, within).await?;
    app.signals.announce_queued();
    Ok(Json(approval))
}

/// Deny a request
#[utoipa::path(responses((status = 200, body = Approval)), security(("role" = ["admin"])))]
#[post("/v1/approvals/{id}/deny")]
async fn deny_deep_run(
    caller: Admin,
    id: web::Path<String>,
    app: State,
) -> HttpResult<Json<Approval>> {
    let id = id.into_inner().into();
    Ok(Json(app.store.deny_run(&caller.actor, &id).await?))
}
