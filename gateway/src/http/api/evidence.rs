//! A verdict's signed evidence, and the raw bytes that it speaks of.

use actix_web::web::Json;
use actix_web::{get, post, web};
use utoipa_actix_web::service_config::ServiceConfig;

use super::download::download;
use super::review::Reason;
use crate::audit::Event;
use crate::domain::JobId;
use crate::evidence::{bundle_of, key_as_pem, raw_artifact};
use crate::http::access::{Analyst, Viewer};
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(show_evidence_key)
        .service(download_evidence)
        .service(download_raw_artifact);
}

/// Show the public key that signs evidence
#[utoipa::path(responses((status = 200, body = String, content_type = "application/x-pem-file")), security(("role" = ["viewer"])))]
#[get("/v1/evidence/key")]
async fn show_evidence_key(_: Viewer, app: State) -> HttpResult {
    let pem = key_as_pem(&app.store.identity)?;
    Ok(download("application/x-pem-file", "evidence.pub").body(pem))
}

/// Download a verdict's evidence: a signed statement and the sanitised artifacts
#[utoipa::path(responses((status = 200, body = String, content_type = "application/zip")), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/evidence")]
async fn download_evidence(caller: Viewer, id: web::Path<String>, app: State) -> HttpResult {
    let id = JobId::from(id.into_inner());
    let bundle = bundle_of(&app.store, &id).await?;
    app.store
        .audit(&caller.actor, Event::Exported.about(&id))
        .await?;
    Ok(download("application/zip", &format!("evidence-{id}.zip")).body(bundle))
}

/// Download `input`, or an artifact of a run such as `capture.pcap`, unsanitised. The download and its reason are recorded
#[utoipa::path(
    responses((status = 200, body = String, content_type = "application/octet-stream")),
    security(("role" = ["analyst"]))
)]
#[post("/v1/jobs/{id}/artifacts/{name}")]
async fn download_raw_artifact(
    caller: Analyst,
    path: web::Path<(String, String)>,
    body: Json<Reason>,
    app: State,
) -> HttpResult {
    let (id, name) = path.into_inner();
    let id = JobId::from(id);
    let bytes = raw_artifact(&app.store, &caller.actor, &id, &name, &body.reason).await?;
    // It is never saved under the name that it came with, which a double click could run.
    Ok(download("application/octet-stream", &format!("{id}-{name}")).body(bytes))
}
