//! What anyone may ask: whether the process works, its metrics, and its schemas.

use std::sync::Arc;

use actix_web::{HttpResponse, get, web};
use sentinelsandbox_engine::{ALERT_SCHEMA, CONTRACT_SCHEMA, MIRROR_SCHEMA, VERDICT_SCHEMA};
use serde_json::json;
use utoipa::openapi::OpenApi;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::http::problem::{HttpResult, Problem};
use crate::http::state::{AppState, State};
use crate::reports::{Gauges, render_metrics};

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(alive)
        .service(ready)
        .service(metrics)
        .service(openapi)
        .service(schema);
}

/// Whether the process runs
#[utoipa::path(responses((status = 200)))]
#[get("/healthz")]
async fn alive() -> HttpResponse {
    HttpResponse::Ok().json(json!({"status": "ok"}))
}

/// Whether the database takes alerts, and the sandbox backend if this process has one
#[utoipa::path(responses((status = 200)))]
#[get("/readyz")]
async fn ready(app: State) -> HttpResult {
    let readiness = app.readiness.get(check_readiness(&app)).await;
    readiness.map_err(Problem::unavailable)?;
    let backend = app.engine.as_ref().map(|engine| engine.isolation().backend);
    Ok(HttpResponse::Ok().json(json!({"status": "ready", "backend": backend})))
}

/// Says what keeps this process from its work, if anything does.
async fn check_readiness(app: &AppState) -> Result<(), String> {
    let stored = app.store.check().await;
    stored.map_err(|error| Problem::from(error).message)?;
    if let Some(engine) = &app.engine
        && let Err(error) = engine.check().await
    {
        tracing::error!(%error, "the sandbox backend is down");
        let backend = engine.isolation().backend;
        return Err(format!(
            "the {backend} backend is down; accepted alerts wait for it"
        ));
    }
    Ok(())
}

/// Metrics for Prometheus
#[utoipa::path(responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
async fn metrics(app: State) -> HttpResult {
    let engine = app.engine.as_deref().map(std::ops::Deref::deref);
    let read = async { Arc::new(Gauges::read(&app.store, engine).await) };
    let text = render_metrics(&app.metrics, &*app.gauges.get(read).await)?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}

/// This description
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/openapi.json")]
async fn openapi(description: web::Data<OpenApi>) -> HttpResponse {
    HttpResponse::Ok().json(description.get_ref())
}

/// A JSON Schema: `alert`, `verdict`, `mirror` or `fixture-contract`
#[utoipa::path(responses((status = 200, body = Object, content_type = "application/schema+json")))]
#[get("/schemas/{name}.json")]
async fn schema(name: web::Path<String>) -> HttpResult {
    let schema = match name.as_str() {
        "alert" => ALERT_SCHEMA,
        "verdict" => VERDICT_SCHEMA,
        "mirror" => MIRROR_SCHEMA,
        "fixture-contract" => CONTRACT_SCHEMA,
        _ => {
            return Err(Problem::not_found(
                "schema; there are alert, verdict, mirror and fixture-contract",
            ));
        }
    };
    Ok(HttpResponse::Ok()
        .content_type("application/schema+json")
        .body(schema))
}
