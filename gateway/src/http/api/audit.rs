//! The audit trail. It holds no payload and no secret, so an auditor needs only the viewer role.

use actix_web::get;
use actix_web::web::{Bytes, Json};
use futures_util::TryStreamExt;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::audit::{Entry, Verified};
use crate::http::access::Viewer;
use crate::http::input::Filter;
use crate::http::{Answer, State};
use crate::store::AuditFilter;

pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_audit_entries)
        .service(export_audit_trail)
        .service(verify_audit_trail);
}

#[derive(Serialize, ToSchema)]
struct AuditEntries {
    entries: Vec<Entry>,
    /// Send it as `before` for the next page.
    next: Option<i64>,
}

/// List audit entries, the newest first
#[utoipa::path(params(AuditFilter), responses((status = 200, body = AuditEntries)), security(("role" = ["viewer"])))]
#[get("/v1/audit")]
async fn list_audit_entries(
    _: Viewer,
    filter: Filter<AuditFilter>,
    gateway: State,
) -> Answer<Json<AuditEntries>> {
    let (entries, next) = gateway.store.audit_page(&filter.0).await?;
    Ok(Json(AuditEntries { entries, next }))
}

/// Export the whole trail as JSON Lines, oldest first
#[utoipa::path(responses((status = 200, body = Entry, content_type = "application/jsonl")), security(("role" = ["viewer"])))]
#[get("/v1/audit.jsonl")]
async fn export_audit_trail(_: Viewer, gateway: State) -> Answer {
    Ok(super::download("application/jsonl", "audit.jsonl")
        .streaming(gateway.store.clone().audit_lines().map_ok(Bytes::from)))
}

#[derive(Serialize, ToSchema)]
struct Verification {
    ok: bool,
    /// The first fault.
    problem: Option<String>,
    #[serde(flatten)]
    verified: Option<Verified>,
    /// The Ed25519 key that checks an export.
    public_key: String,
}

/// Check every entry, link and signature
#[utoipa::path(responses((status = 200, body = Verification)), security(("role" = ["viewer"])))]
#[get("/v1/audit/verification")]
async fn verify_audit_trail(_: Viewer, gateway: State) -> Answer<Json<Verification>> {
    // It keeps a connection and a core busy for as long as the trail is.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    let outcome = gateway.store.verify_audit().await?;
    Ok(Json(Verification {
        ok: outcome.is_ok(),
        problem: outcome.as_ref().err().map(ToString::to_string),
        verified: outcome.ok(),
        public_key: gateway.store.identity.audit_public_key(),
    }))
}
