//! The audit trail. It holds no payload and no secret, so an auditor needs only the viewer role.

use actix_web::get;
use actix_web::web::{Bytes, Json};
use futures_util::TryStreamExt;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::download::download;
use crate::audit::{AuditEntry, AuditFilter, Event, Verified};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_audit_entries)
        .service(export_audit_trail)
        .service(verify_audit_trail);
}

#[derive(Serialize, ToSchema)]
struct AuditEntries {
    entries: Vec<AuditEntry>,
    /// Send it as `before` for the next page.
    next: Option<i64>,
}

/// List audit entries, the newest first
#[utoipa::path(params(AuditFilter), responses((status = 200, body = AuditEntries)), security(("role" = ["viewer"])))]
#[get("/v1/audit")]
async fn list_audit_entries(
    _: Viewer,
    filter: Filter<AuditFilter>,
    app: State,
) -> HttpResult<Json<AuditEntries>> {
    let (entries, next) = app.store.audit_page(&filter.0).await?;
    Ok(Json(AuditEntries { entries, next }))
}

/// Export the whole trail as JSON Lines, oldest first
#[utoipa::path(responses((status = 200, body = AuditEntry, content_type = "application/jsonl")), security(("role" = ["viewer"])))]
#[get("/v1/audit.jsonl")]
async fn export_audit_trail(caller: Viewer, app: State) -> HttpResult {
    app.store
        .audit(&caller.actor, Event::Exported.about("audit.jsonl"))
        .await?;
    Ok(download("application/jsonl", "audit.jsonl")
        .streaming(app.store.clone().audit_lines().map_ok(Bytes::from)))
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
async fn verify_audit_trail(_: Viewer, app: State) -> HttpResult<Json<Verification>> {
    // A check keeps a connection and a core busy while it reads the whole trail.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _permit = ONE_AT_A_TIME.lock().await;
    let outcome = app.store.verify_audit().await?;
    Ok(Json(Verification {
        ok: outcome.is_ok(),
        problem: outcome.as_ref().err().map(ToString::to_string),
        verified: outcome.ok(),
        public_key: app.store.identity.audit_public_key(),
    }))
}
