//! The overview, and what to tune in the WAF.

use actix_web::get;
use actix_web::web::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::http::access::Viewer;
use crate::http::input::Filter;
use crate::http::{Answer, State};
use crate::reports::overview::Overview;
use crate::settings::Span;
use crate::store::{Hotspot, Store};

pub fn routes(routes: &mut ServiceConfig) {
    routes.service(show_overview).service(show_tuning);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// How far back to look, such as `7d`.
    #[param(value_type = Option<String>)]
    since: Option<Span>,
}

impl Period {
    pub fn for_overview(&self) -> Span {
        self.since.unwrap_or(Span::hours(24))
    }

    pub fn for_tuning(&self) -> Span {
        self.since.unwrap_or(Span::hours(30 * 24))
    }
}

/// Count verdicts over time and by class, for 24 hours unless told, with the queue and each connector's health
#[utoipa::path(params(Period), responses((status = 200, body = Overview)), security(("role" = ["viewer"])))]
#[get("/v1/overview")]
async fn show_overview(
    _: Viewer,
    period: Filter<Period>,
    gateway: State,
) -> Answer<Json<Overview>> {
    Ok(Json(
        Overview::of(&gateway.store, period.0.for_overview()).await?,
    ))
}

/// One rule on one host, route and parameter.
#[derive(Serialize, ToSchema)]
pub struct Suggestion {
    pub rule: String,
    pub host: String,
    pub route: String,
    pub parameter: String,
    pub cleared: i64,
    pub reproduced: i64,
    pub undecided: i64,
    /// A draft for ModSecurity, to go before the Core Rule Set.
    pub exclusion: Option<String>,
    /// Why there is no draft.
    pub withheld: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
pub struct Tuning {
    pub suggestions: Vec<Suggestion>,
}

impl Tuning {
    pub async fn of(store: &Store, period: Span) -> anyhow::Result<Self> {
        let suggest = |Hotspot {
                           place,
                           cleared,
                           reproduced,
                           undecided,
                       }| {
            let draft = if reproduced > 0 {
                Err("This rule has also caught real attacks here.")
            } else {
                place.exclusion()
            };
            Suggestion {
                withheld: draft.as_ref().err().copied(),
                exclusion: draft.ok().map(|draft| match undecided {
                    0 => draft,
                    _ => format!(
                        "# Review the undecided alerts here first ({undecided}): this lets them pass too.\n{draft}"
                    ),
                }),
                rule: place.rule,
                host: place.host,
                route: place.route,
                parameter: place.target,
                cleared,
                reproduced,
                undecided,
            }
        };
        Ok(Self {
            suggestions: store
                .hotspots(period.0)
                .await?
                .into_iter()
                .map(suggest)
                .collect(),
        })
    }
}

/// List the rules, routes and parameters behind the most cleared alerts, for 30 days unless told
#[utoipa::path(params(Period), responses((status = 200, body = Tuning)), security(("role" = ["viewer"])))]
#[get("/v1/tuning")]
async fn show_tuning(_: Viewer, period: Filter<Period>, gateway: State) -> Answer<Json<Tuning>> {
    Ok(Json(
        Tuning::of(&gateway.store, period.0.for_tuning()).await?,
    ))
}
