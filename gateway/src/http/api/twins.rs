//! Twins and their findings.

use actix_web::web::Json;
use actix_web::{HttpResponse, delete, get, post, web};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Finding, StoredTwin};
use crate::http::access::{Admin, Viewer};
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_twins)
        .service(save_twin)
        .service(remove_twin)
        .service(list_findings);
}

/// A twin. Its file is never given back, since it can hold test credentials.
#[derive(Serialize, ToSchema)]
struct Twin {
    name: String,
    hosts: Vec<String>,
    /// The application's pinned image.
    image: String,
}

impl From<StoredTwin> for Twin {
    fn from(StoredTwin { twin, .. }: StoredTwin) -> Self {
        Self {
            name: twin.name().to_owned(),
            hosts: twin.hosts().to_vec(),
            image: twin.image().to_owned(),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Twins {
    twins: Vec<Twin>,
}

/// List the twins
#[utoipa::path(responses((status = 200, body = Twins)), security(("role" = ["viewer"])))]
#[get("/v1/twins")]
async fn list_twins(_: Viewer, app: State) -> HttpResult<Json<Twins>> {
    let stored = app.store.twins().await?;
    let twins = stored.into_iter().map(Twin::from).collect();
    Ok(Json(Twins { twins }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TwinFile {
    toml: String,
}

/// Add a twin, or replace the one of its name. With a new image, its findings are checked again
#[utoipa::path(responses((status = 200, body = Twin)), security(("role" = ["admin"])))]
#[post("/v1/twins")]
async fn save_twin(caller: Admin, body: Json<TwinFile>, app: State) -> HttpResult<Json<Twin>> {
    let twin = StoredTwin::parse(body.into_inner().toml)?;
    app.store.save_twin(&caller.actor, &twin).await?;
    Ok(Json(twin.into()))
}

/// Remove a twin
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/twins/{name}")]
async fn remove_twin(caller: Admin, name: web::Path<String>, app: State) -> HttpResult {
    app.store.remove_twin(&caller.actor, &name).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Findings {
    findings: Vec<Finding>,
}

/// List the flaws that requests have shown in the twins
#[utoipa::path(responses((status = 200, body = Findings)), security(("role" = ["viewer"])))]
#[get("/v1/findings")]
async fn list_findings(_: Viewer, app: State) -> HttpResult<Json<Findings>> {
    let mut findings = Vec::new();
    for stored in app.store.twins().await? {
        findings.extend(app.store.findings(&stored.twin).await?);
    }
    Ok(Json(Findings { findings }))
}
