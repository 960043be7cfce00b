//! Policy, mirrors and retention.

use std::collections::BTreeMap;

use actix_web::web::Json;
use actix_web::{HttpResponse, delete, get, patch, post, web};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Expired, PolicyChoices, Retention, RetentionChoices, StoredMirror};
use crate::http::access::{Admin, Viewer};
use crate::http::problem::HttpResult;
use crate::http::state::State;
use crate::support::patch::patched;
use crate::support::values::Span;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(show_policy)
        .service(change_policy)
        .service(list_mirrors)
        .service(save_mirror)
        .service(remove_mirror);
    routes
        .service(show_retention)
        .service(change_retention)
        .service(preview_retention)
        .service(sweep_now);
}

/// The policy in force.
/// The last two come only from each worker's settings.
#[derive(Serialize, ToSchema)]
struct Policy {
    threshold: u8,
    forbidden_classes: Vec<String>,
    max_alert_bytes: usize,
    deadline_ms: u64,
}

async fn policy(app: &State) -> HttpResult<Json<Policy>> {
    let choices = app.store.policy_choices().await?;
    let policy = choices.over(app.settings.policy.clone());
    Ok(Json(Policy {
        threshold: policy.threshold,
        forbidden_classes: policy.forbidden_classes,
        max_alert_bytes: policy.max_alert_bytes,
        deadline_ms: policy.deadline_ms,
    }))
}

/// Show the policy in force
#[utoipa::path(responses((status = 200, body = Policy)), security(("role" = ["viewer"])))]
#[get("/v1/policy")]
async fn show_policy(_: Viewer, app: State) -> HttpResult<Json<Policy>> {
    policy(&app).await
}

/// Change the policy. Null leaves a value to the settings file
#[utoipa::path(request_body = PolicyChoices, responses((status = 200, body = Policy)), security(("role" = ["admin"])))]
#[patch("/v1/policy")]
async fn change_policy(
    caller: Admin,
    changes: Json<Value>,
    app: State,
) -> HttpResult<Json<Policy>> {
    app.store
        .choose_policy(&caller.actor, |chosen| patched(chosen, &changes))
        .await?;
    policy(&app).await
}

#[derive(Serialize, ToSchema)]
struct Mirror {
    name: String,
    /// As a verdict gives it.
    version: String,
    toml: String,
}

impl From<StoredMirror> for Mirror {
    fn from(StoredMirror { mirror, toml }: StoredMirror) -> Self {
        Self {
            name: mirror.name().to_owned(),
            version: mirror.version(),
            toml,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Mirrors {
    mirrors: Vec<Mirror>,
}

/// List the mirrors in the database
#[utoipa::path(responses((status = 200, body = Mirrors)), security(("role" = ["viewer"])))]
#[get("/v1/mirrors")]
async fn list_mirrors(_: Viewer, app: State) -> HttpResult<Json<Mirrors>> {
    let stored = app.store.mirrors().await?;
    let mirrors = stored.into_iter().map(Mirror::from).collect();
    Ok(Json(Mirrors { mirrors }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MirrorFile {
    toml: String,
}

/// Add a mirror, or replace the one of its name
#[utoipa::path(responses((status = 200, body = Mirror)), security(("role" = ["admin"])))]
#[post("/v1/mirrors")]
async fn save_mirror(
    caller: Admin,
    body: Json<MirrorFile>,
    app: State,
) -> HttpResult<Json<Mirror>> {
    let mirror = StoredMirror::parse(body.into_inner().toml)?;
    app.store.save_mirror(&caller.actor, &mirror).await?;
    Ok(Json(mirror.into()))
}

/// Remove a mirror
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/mirrors/{name}")]
async fn remove_mirror(caller: Admin, name: web::Path<String>, app: State) -> HttpResult {
    app.store.remove_mirror(&caller.actor, &name).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Show the retention in force
#[utoipa::path(responses((status = 200, body = Retention)), security(("role" = ["viewer"])))]
#[get("/v1/retention")]
async fn show_retention(_: Viewer, app: State) -> HttpResult<Json<Retention>> {
    Ok(Json(
        app.store
            .retention(app.settings.default_retention())
            .await?,
    ))
}

/// Change retention. Null leaves a value to the settings file
#[utoipa::path(request_body = RetentionChoices, responses((status = 200, body = Retention)), security(("role" = ["admin"])))]
#[patch("/v1/retention")]
async fn change_retention(
    caller: Admin,
    changes: Json<Value>,
    app: State,
) -> HttpResult<Json<Retention>> {
    app.store
        .choose_retention(&caller.actor, |chosen| patched(chosen, &changes))
        .await?;
    Ok(Json(
        app.store
            .retention(app.settings.default_retention())
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
struct Proposal {
    /// Raw retentions for single connectors, by name.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Span>)]
    connectors: BTreeMap<String, Option<Span>>,
    #[serde(flatten)]
    #[schema(value_type = RetentionChoices)]
    changes: Map<String, Value>,
}

/// Count what the next sweep would delete after a change. Nothing is changed
#[utoipa::path(responses((status = 200, body = Expired)), security(("role" = ["admin"])))]
#[post("/v1/retention/preview")]
async fn preview_retention(
    _: Admin,
    body: Json<Proposal>,
    app: State,
) -> HttpResult<Json<Expired>> {
    let Proposal {
        connectors,
        changes,
    } = body.into_inner();
    let choices = patched(&app.store.retention_choices().await?, &changes.into())?;
    Ok(Json(
        app.store
            .preview_purge(app.settings.default_retention(), &choices, &connectors)
            .await?,
    ))
}

/// Delete now what is past its retention, and count it
#[utoipa::path(responses((status = 200, body = Expired)), security(("role" = ["admin"])))]
#[post("/v1/retention/sweep")]
async fn sweep_now(caller: Admin, app: State) -> HttpResult<Json<Expired>> {
    Ok(Json(
        app.store
            .purge_expired(&caller.actor, app.settings.default_retention())
            .await?,
    ))
}
