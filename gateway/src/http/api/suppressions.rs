//! Suppressions.

use actix_web::web::Json;
use actix_web::{HttpResponse, delete, get, post, web};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{NewSuppression, Suppression, SuppressionPreview};
use crate::http::access::{Analyst, Viewer};
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_suppressions)
        .service(preview_suppression)
        .service(add_suppression)
        .service(remove_suppression);
}

#[derive(Serialize, ToSchema)]
struct SuppressionInUse {
    #[serde(flatten)]
    suppression: Suppression,
    /// How many of the kept jobs it hides.
    hidden: u64,
}

#[derive(Serialize, ToSchema)]
struct Suppressions {
    suppressions: Vec<SuppressionInUse>,
}

/// List the suppressions, the newest first
#[utoipa::path(responses((status = 200, body = Suppressions)), security(("role" = ["viewer"])))]
#[get("/v1/suppressions")]
async fn list_suppressions(_: Viewer, app: State) -> HttpResult<Json<Suppressions>> {
    let mut suppressions = Vec::new();
    for (suppression, hidden) in app.store.suppressions().await? {
        let hidden = hidden.unsigned_abs();
        suppressions.push(SuppressionInUse {
            suppression,
            hidden,
        });
    }
    Ok(Json(Suppressions { suppressions }))
}

/// Count what a suppression would have hidden. Nothing is stored
#[utoipa::path(responses((status = 200, body = SuppressionPreview)), security(("role" = ["analyst"])))]
#[post("/v1/suppressions/preview")]
async fn preview_suppression(
    caller: Analyst,
    body: Json<NewSuppression>,
    app: State,
) -> HttpResult<Json<SuppressionPreview>> {
    let suppression = Suppression::new(body.into_inner(), caller.actor.to_string())?;
    Ok(Json(app.store.preview_suppression(&suppression).await?))
}

/// Add a suppression. It hides the open jobs that it covers, and new ones until it expires
#[utoipa::path(responses((status = 201, body = SuppressionInUse)), security(("role" = ["analyst"])))]
#[post("/v1/suppressions")]
async fn add_suppression(caller: Analyst, body: Json<NewSuppression>, app: State) -> HttpResult {
    let suppression = Suppression::new(body.into_inner(), caller.actor.to_string())?;
    let hidden = app
        .store
        .add_suppression(&caller.actor, &suppression)
        .await? as u64;
    Ok(HttpResponse::Created().json(SuppressionInUse {
        suppression,
        hidden,
    }))
}

/// Remove a suppression, and open the jobs that it hid
#[utoipa::path(responses((status = 204)), security(("role" = ["analyst"])))]
#[delete("/v1/suppressions/{id}")]
async fn remove_suppression(caller: Analyst, id: web::Path<String>, app: State) -> HttpResult {
    let id = id.into_inner().into();
    app.store.remove_suppression(&caller.actor, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}
