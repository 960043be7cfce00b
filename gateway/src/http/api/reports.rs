//! The overview, and what to tune in the WAF.

use actix_web::get;
use actix_web::web::Json;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::http::access::Viewer;
use crate::http::input::{Filter, Period};
use crate::http::problem::HttpResult;
use crate::http::state::State;
use crate::reports::{Overview, Tuning};

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(show_overview).service(show_tuning);
}

/// Count verdicts over time and by class, for 24 hours unless told, with the queue and each connector's health
#[utoipa::path(params(Period), responses((status = 200, body = Overview)), security(("role" = ["viewer"])))]
#[get("/v1/overview")]
async fn show_overview(
    _: Viewer,
    period: Filter<Period>,
    app: State,
) -> HttpResult<Json<Overview>> {
    Ok(Json(
        Overview::of(&app.store, period.0.for_overview()).await?,
    ))
}

/// List the rules, routes and parameters behind the most cleared alerts, for 30 days unless told
#[utoipa::path(params(Period), responses((status = 200, body = Tuning)), security(("role" = ["viewer"])))]
#[get("/v1/tuning")]
async fn show_tuning(_: Viewer, period: Filter<Period>, app: State) -> HttpResult<Json<Tuning>> {
    Ok(Json(Tuning::of(&app.store, period.0.for_tuning()).await?))
}
