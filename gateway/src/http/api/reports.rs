//! The overview, the report on a period, and what to tune in the WAF.

use actix_web::get;
use actix_web::web::Json;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::download::download;
use crate::audit::Event;
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::{Filter, Period};
use crate::http::state::State;
use crate::reports::{Overview, Tuning, period_report, tuning_file};
use crate::support::error::UserError;
use crate::support::values::DayOrMoment;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(show_overview)
        .service(show_tuning)
        .service(download_tuning)
        .service(download_report);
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

/// Download every draft exclusion as one ModSecurity file, from 30 days unless told
#[utoipa::path(params(Period), responses((status = 200, body = String, content_type = "text/plain")), security(("role" = ["viewer"])))]
#[get("/v1/tuning.conf")]
async fn download_tuning(caller: Viewer, period: Filter<Period>, app: State) -> HttpResult {
    let file = tuning_file(&app.store, period.0.for_tuning()).await?;
    app.store
        .audit(&caller.actor, Event::Exported.about("tuning.conf"))
        .await?;
    Ok(download(
        "text/plain; charset=utf-8",
        "sentinelsandbox-exclusions.conf",
    )
    .body(file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Dates {
    /// The first day, such as `2026-03-05`, or the first moment, by the requests' own time.
    #[param(value_type = Option<String>)]
    from: Option<DayOrMoment>,
    /// The last day, or the moment that the period ends at.
    #[param(value_type = Option<String>)]
    to: Option<DayOrMoment>,
}

/// Download the report on a period, as one HTML file
#[utoipa::path(params(Dates), responses((status = 200, body = String, content_type = "text/html")), security(("role" = ["viewer"])))]
#[get("/v1/report.html")]
async fn download_report(caller: Viewer, dates: Filter<Dates>, app: State) -> HttpResult {
    let Dates { from, to } = dates.0;
    if from
        .zip(to)
        .is_some_and(|(from, to)| from.start() >= to.end())
    {
        return Err(UserError::invalid("`from` must come before `to`").into());
    }
    let report = period_report(&app.store.period_counts(from, to).await?, from, to)?;
    app.store
        .audit(&caller.actor, Event::Exported.about("report.html"))
        .await?;
    Ok(download("text/html; charset=utf-8", "report.html").body(report))
}
