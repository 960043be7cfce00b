//! A verdict's signed evidence, and the raw bytes that it speaks of.

use actix_web::web::Json;
use actix_web::{HttpResponse, get, post, web};
use utoipa_actix_web::service_config::ServiceConfig;

use super::download;
use super::review::Reason;
use crate::evidence::{self, ENVELOPE};
use crate::http::access::{Analyst, Viewer};
use crate::http::{Answer, State};
use crate::support::archive::zipped;

pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(show_evidence_key)
        .service(download_evidence)
        .service(download_raw_artifact);
}

/// Show the public key that signs evidence
#[utoipa::path(responses((status = 200, body = String, content_type = "application/x-pem-file")), security(("role" = ["viewer"])))]
#[get("/v1/evidence/key")]
async fn show_evidence_key(_: Viewer, gateway: State) -> HttpResponse {
    let pem = evidence::key_as_pem(&gateway.store.identity.evidence_key.verifying_key());
    download("application/x-pem-file", "evidence.pub").body(pem + "\n")
}

/// Download a verdict's evidence: a signed statement and the sanitised artifacts
#[utoipa::path(responses((status = 200, body = String, content_type = "application/zip")), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/evidence")]
async fn download_evidence(_: Viewer, id: web::Path<String>, gateway: State) -> Answer {
    let (attestation, mut files) = gateway.store.evidence(&id).await?;
    files.push((ENVELOPE, attestation.envelope()?));
    Ok(download("application/zip", &format!("evidence-{id}.zip")).body(zipped(files)?))
}

/// Download `input`, `capture.pcap` or `console.log`, unsanitised. The download and its reason are recorded
#[utoipa::path(
    responses((status = 200, body = String, content_type = "application/octet-stream")),
    security(("role" = ["analyst"]))
)]
#[post("/v1/jobs/{id}/artifacts/{name}")]
async fn download_raw_artifact(
    caller: Analyst,
    path: web::Path<(String, String)>,
    body: Json<Reason>,
    gateway: State,
) -> Answer {
    let (id, name) = path.into_inner();
    let bytes = gateway
        .store
        .raw_artifact(&caller.actor, &id, &name, &body.reason)
        .await?;
    // Never under the name that it came with, which a double click could run.
    Ok(download("application/octet-stream", &format!("{id}-{name}")).body(bytes))
}
