//! What the model advisor drafts on request, and the rules that an admin has approved.

use actix_web::web::Json;
use actix_web::{HttpResponse, delete, get, post, web};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::advisor;
use crate::advisor::Advisor;
use crate::domain::{Advice, AdviceId, JobId};
use crate::http::access::{Admin, Analyst, Viewer};
use crate::http::problem::{HttpResult, Problem};
use crate::http::state::State;
use crate::support::error::UserError;

type JobPath = web::Path<JobId>;
type AdvicePath = web::Path<AdviceId>;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_advice)
        .service(draft_summary)
        .service(draft_rule);
    routes
        .service(approve_rule)
        .service(list_rules)
        .service(remove_rule);
}

fn advisor_of(app: &State) -> Result<&Advisor, Problem> {
    Ok(app
        .advisor
        .as_ref()
        .ok_or_else(|| UserError::conflict("the advisor is off; see docs/advisor.md"))?)
}

#[derive(Serialize, ToSchema)]
struct AllAdvice {
    advice: Vec<Advice>,
}

/// List what the model was asked about a job, and what it answered
#[utoipa::path(responses((status = 200, body = AllAdvice)), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/advice")]
async fn list_advice(_: Viewer, id: JobPath, app: State) -> HttpResult<Json<AllAdvice>> {
    let job = app.store.job(&id).await?;
    let advice = app.store.advice(&job.id).await?;
    Ok(Json(AllAdvice { advice }))
}

/// Have the model draft a triage summary. Its `outcome` says whether it did
#[utoipa::path(responses((status = 200, body = Advice)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/advice/summary")]
async fn draft_summary(caller: Analyst, id: JobPath, app: State) -> HttpResult<Json<Advice>> {
    Ok(Json(advisor_of(&app)?.summarise(&caller.actor, &id).await?))
}

/// Have the model draft a YARA rule for a file. It is tried on that file, and used for no other until it is approved
#[utoipa::path(responses((status = 200, body = Advice)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/advice/rule")]
async fn draft_rule(caller: Analyst, id: JobPath, app: State) -> HttpResult<Json<Advice>> {
    Ok(Json(
        advisor_of(&app)?.draft_rule(&caller.actor, &id).await?,
    ))
}

/// Approve a drafted rule, by its advice's id. It must have compiled, and matched its file
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[post("/v1/rules/{id}")]
async fn approve_rule(caller: Admin, id: AdvicePath, app: State) -> HttpResult {
    advisor::approve_rule(&app.store, &caller.actor, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Rule {
    id: String,
    text: String,
}

#[derive(Serialize, ToSchema)]
struct Rules {
    rules: Vec<Rule>,
}

/// List the approved rules
#[utoipa::path(responses((status = 200, body = Rules)), security(("role" = ["viewer"])))]
#[get("/v1/rules")]
async fn list_rules(_: Viewer, app: State) -> HttpResult<Json<Rules>> {
    let rules = app
        .store
        .approved_rules()
        .await?
        .into_iter()
        .map(|rule| Rule {
            id: rule.name,
            text: rule.text,
        });
    Ok(Json(Rules {
        rules: rules.collect(),
    }))
}

/// Stop using an approved rule
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/rules/{id}")]
async fn remove_rule(caller: Admin, id: AdvicePath, app: State) -> HttpResult {
    app.store.remove_rule(&caller.actor, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}
