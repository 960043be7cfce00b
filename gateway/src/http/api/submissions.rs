//! Alerts and logs that an analyst pastes or uploads.

use actix_web::{HttpRequest, HttpResponse, post, web};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::audit::Event;
use crate::domain::{JobId, ReceiptId};
use crate::http::access::Analyst;
use crate::http::input;
use crate::http::problem::HttpResult;
use crate::http::state::State;
use crate::intake::read_pasted;
use crate::support::large_alerts::in_turn;

const PROBLEMS_SHOWN: usize = 20;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(submit_alerts);
}

#[derive(Serialize, ToSchema)]
struct Submitted {
    /// As `submission`, it lists the jobs.
    #[schema(value_type = String)]
    id: ReceiptId,
    #[schema(value_type = Vec<String>)]
    jobs: Vec<JobId>,
    /// How many records gave no alert, and what was wrong with the first of them.
    unreadable: usize,
    problems: Vec<String>,
}

/// Judge an alert or a log, in any format that `verify` reads. The verdicts go to no SIEM
#[utoipa::path(
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 202, body = Submitted)),
    security(("role" = ["analyst"]))
)]
#[post("/v1/submissions")]
async fn submit_alerts(
    caller: Analyst,
    request: HttpRequest,
    body: web::Payload,
    app: State,
) -> HttpResult {
    let body = input::read_body(&request, body, app.settings.max_body_bytes).await?;
    let store = app.store.clone();
    let reading = in_turn(move || read_pasted(&store, &body));
    let ((submission, mut problems), _turn) = reading.await?;
    let receipt = app.intake.accept(submission).await?;
    app.signals.announce_queued();
    let event = Event::AlertsSubmitted {
        alerts: receipt.job_ids.len(),
    };
    app.store
        .audit(&caller.actor, event.about(&receipt.id))
        .await?;
    let unreadable = problems.len();
    problems.truncate(PROBLEMS_SHOWN);
    Ok(HttpResponse::Accepted().json(Submitted {
        id: receipt.id,
        jobs: receipt.job_ids,
        unreadable,
        problems,
    }))
}
