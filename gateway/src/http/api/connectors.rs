//! Connectors, their refusals and their deliveries.

use actix_web::web::Json;
use actix_web::{HttpRequest, HttpResponse, delete, get, patch, post, web};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::download::download;
use crate::connector::{ConnectorView, Playbook, Preview};
use crate::domain::{
    ConnectorSettings, DEFAULT_DESTINATION, DeliveryRecord, DeliveryState, RefusalCount,
    StoredConnector,
};
use crate::http::access::{Admin, Viewer};
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;
use crate::http::{input, peer};
use crate::support::large_alerts::in_turn;

const MOST_DELIVERIES: u64 = 1000;

type Named = web::Path<String>;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_connectors)
        .service(add_connector)
        .service(show_connector)
        .service(change_connector);
    routes
        .service(remove_connector)
        .service(save_destination)
        .service(remove_destination)
        .service(rotate_secret)
        .service(test_destination)
        .service(preview_body);
    routes
        .service(download_playbook)
        .service(list_refusals)
        .service(list_deliveries)
        .service(resend_dead_letters);
}

#[derive(Serialize, ToSchema)]
struct Connectors {
    connectors: Vec<ConnectorView>,
}

/// List the connectors, with their health
#[utoipa::path(responses((status = 200, body = Connectors)), security(("role" = ["viewer"])))]
#[get("/v1/connectors")]
async fn list_connectors(_: Viewer, app: State) -> HttpResult<Json<Connectors>> {
    Ok(Json(Connectors {
        connectors: ConnectorView::all(&app.store).await?,
    }))
}

#[derive(Deserialize, ToSchema)]
struct NewConnector {
    name: String,
    kind: String,
    #[serde(flatten)]
    #[schema(value_type = ConnectorSettings)]
    settings: Map<String, Value>,
}

/// A connector's address and its newest secret.
/// Shown only this once.
#[derive(Serialize, ToSchema)]
struct Secret {
    name: String,
    path: String,
    url: String,
    secret: String,
}

impl Secret {
    fn of(connector: StoredConnector, base_url: &str) -> Self {
        let path = connector.path();
        let secret = connector.secrets.into_iter().next().unwrap_or_default();
        Self {
            name: connector.name,
            url: format!("{base_url}{path}"),
            path,
            secret,
        }
    }
}

/// Add a connector
#[utoipa::path(responses((status = 201, body = Secret)), security(("role" = ["admin"])))]
#[post("/v1/connectors")]
async fn add_connector(
    caller: Admin,
    request: HttpRequest,
    body: Json<NewConnector>,
    app: State,
) -> HttpResult {
    let NewConnector {
        name,
        kind,
        settings,
    } = body.into_inner();
    let connector = StoredConnector::new(
        &name,
        &kind,
        ConnectorSettings::default().changed(&settings.into())?,
    )?;
    app.store.add_connector(&caller.actor, &connector).await?;
    Ok(HttpResponse::Created().json(Secret::of(
        connector,
        &peer::base_url(&request, &app.settings),
    )))
}

/// Show a connector, without its secrets
#[utoipa::path(responses((status = 200, body = ConnectorView)), security(("role" = ["viewer"])))]
#[get("/v1/connectors/{name}")]
async fn show_connector(_: Viewer, name: Named, app: State) -> HttpResult<Json<ConnectorView>> {
    let stored = app.connectors.named(&name).await?.stored.clone();
    Ok(Json(ConnectorView::of(&app.store, stored).await?))
}

/// Change a connector. Each key that is sent is replaced whole, and null restores its default
#[utoipa::path(
    params(("name", Path)),
    request_body = ConnectorSettings,
    responses((status = 200, body = ConnectorView)),
    security(("role" = ["admin"]))
)]
#[patch("/v1/connectors/{name}")]
async fn change_connector(
    caller: Admin,
    name: Named,
    changes: Json<Value>,
    app: State,
) -> HttpResult<Json<ConnectorView>> {
    let changed = app
        .store
        .change_connector(&caller.actor, &name, &changes)
        .await?;
    Ok(Json(ConnectorView::of(&app.store, changed).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NamedDestination {
    /// Left out, it is `default`, which is the connector's `destination`.
    name: Option<String>,
    #[schema(value_type = Object)]
    destination: Map<String, Value>,
}

/// Add a destination, or replace the one of its name. The others stay as they are
#[utoipa::path(responses((status = 200, body = ConnectorView)), security(("role" = ["admin"])))]
#[post("/v1/connectors/{name}/destinations")]
async fn save_destination(
    caller: Admin,
    name: Named,
    body: Json<NamedDestination>,
    app: State,
) -> HttpResult<Json<ConnectorView>> {
    let new = body.into_inner();
    let its_name = new.name.as_deref().unwrap_or(DEFAULT_DESTINATION);
    let add = |it: &ConnectorSettings| it.with_destination(its_name, Some(new.destination.into()));
    let changed = app.store.change_settings(&caller.actor, &name, add).await?;
    Ok(Json(ConnectorView::of(&app.store, changed).await?))
}

/// Remove a destination. What waits for it becomes dead letters
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/connectors/{name}/destinations/{destination}")]
async fn remove_destination(
    caller: Admin,
    path: web::Path<(String, String)>,
    app: State,
) -> HttpResult {
    let (name, destination) = path.into_inner();
    let remove = |it: &ConnectorSettings| it.with_destination(&destination, None);
    app.store
        .change_settings(&caller.actor, &name, remove)
        .await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Remove a connector. Its waiting alerts are still judged, but nothing more is delivered
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/connectors/{name}")]
async fn remove_connector(caller: Admin, name: Named, app: State) -> HttpResult {
    app.store.remove_connector(&caller.actor, &name).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// Stop accepting the old secret now, and not at the next rotation.
    #[serde(default)]
    revoke: bool,
}

/// Make a new secret
#[utoipa::path(responses((status = 200, body = Secret)), security(("role" = ["admin"])))]
#[post("/v1/connectors/{name}/rotate")]
async fn rotate_secret(
    caller: Admin,
    request: HttpRequest,
    name: Named,
    body: Json<Rotation>,
    app: State,
) -> HttpResult<Json<Secret>> {
    let rotated = app
        .store
        .rotate_secret(&caller.actor, &name, body.revoke)
        .await?;
    Ok(Json(Secret::of(
        rotated,
        &peer::base_url(&request, &app.settings),
    )))
}

#[derive(Serialize, ToSchema)]
struct Tested {
    ok: bool,
    problem: Option<String>,
}

/// Check each destination's address and credentials
#[utoipa::path(responses((status = 200, body = Tested)), security(("role" = ["admin"])))]
#[post("/v1/connectors/{name}/test")]
async fn test_destination(_: Admin, name: Named, app: State) -> HttpResult<Json<Tested>> {
    let connector = app.connectors.named(&name).await?;
    let outcome = connector.test_destinations().await;
    Ok(Json(Tested {
        ok: outcome.is_ok(),
        problem: outcome.err(),
    }))
}

/// Show the alerts that a body would give, and what they lack. Nothing is stored
#[utoipa::path(request_body = Object, responses((status = 200, body = Vec<Preview>)), security(("role" = ["admin"])))]
#[post("/v1/connectors/{name}/preview")]
async fn preview_body(
    _: Admin,
    request: HttpRequest,
    name: Named,
    body: web::Payload,
    app: State,
) -> HttpResult<Json<Vec<Preview>>> {
    let connector = app.connectors.named(&name).await?;
    let body = input::read_body(&request, body, app.settings.max_body_bytes).await?;
    let preview = move || Ok(connector.preview(&body));
    Ok(Json(in_turn(preview).await?.0?))
}

/// Download the files to install in the SIEM, with the connector's address filled in and no secret
#[utoipa::path(responses((status = 200, body = String, content_type = "application/zip")), security(("role" = ["viewer"])))]
#[get("/v1/connectors/{name}/playbook")]
async fn download_playbook(_: Viewer, request: HttpRequest, name: Named, app: State) -> HttpResult {
    let connector = app.connectors.named(&name).await?;
    let base_url = peer::base_url(&request, &app.settings);
    let archive = Playbook::new(&connector.stored, &base_url)?.zipped()?;
    Ok(download("application/zip", &format!("{name}-playbook.zip")).body(archive))
}

#[derive(Serialize, ToSchema)]
struct Refusals {
    refusals: Vec<RefusalCount>,
}

/// List why webhooks were refused in the last week
#[utoipa::path(responses((status = 200, body = Refusals)), security(("role" = ["viewer"])))]
#[get("/v1/connectors/{name}/refusals")]
async fn list_refusals(_: Viewer, name: Named, app: State) -> HttpResult<Json<Refusals>> {
    app.refusals.flush(&app.store).await?;
    let connector = app.connectors.named(&name).await?;
    let refusals = app.store.refusals(&connector.stored.id).await?;
    Ok(Json(Refusals { refusals }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeliveryFilter {
    /// `dead` unless given.
    #[param(inline)]
    state: Option<DeliveryState>,
}

#[derive(Serialize, ToSchema)]
struct Deliveries {
    deliveries: Vec<DeliveryRecord>,
}

/// List the newest 1,000 deliveries in a state
#[utoipa::path(params(DeliveryFilter), responses((status = 200, body = Deliveries)), security(("role" = ["viewer"])))]
#[get("/v1/connectors/{name}/deliveries")]
async fn list_deliveries(
    _: Viewer,
    name: Named,
    filter: Filter<DeliveryFilter>,
    app: State,
) -> HttpResult<Json<Deliveries>> {
    let connector = app.connectors.named(&name).await?;
    let state = filter.0.state.unwrap_or(DeliveryState::Dead);
    let deliveries = app
        .store
        .deliveries(&connector.stored.id, state, MOST_DELIVERIES)
        .await?;
    Ok(Json(Deliveries { deliveries }))
}

#[derive(Serialize, ToSchema)]
struct Resent {
    resent: u64,
}

/// Try the dead letters again, for another 72 hours
#[utoipa::path(responses((status = 200, body = Resent)), security(("role" = ["admin"])))]
#[post("/v1/connectors/{name}/deliveries/resend")]
async fn resend_dead_letters(caller: Admin, name: Named, app: State) -> HttpResult<Json<Resent>> {
    let connector = app.connectors.named(&name).await?;
    let resent = app
        .store
        .resend_dead(&caller.actor, &connector.stored)
        .await?;
    Ok(Json(Resent { resent }))
}
