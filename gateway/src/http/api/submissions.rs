//! Alerts and logs that an analyst pastes or uploads.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, post, web};
use sentinelsandbox_connectors::files;
use sentinelsandbox_connectors::intake::{Reading, Received};
use sentinelsandbox_engine::neutralise;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::audit::Event;
use crate::http::access::Analyst;
use crate::http::problem::Problem;
use crate::http::{Answer, State, input};

const MOST_RECORDS: usize = 20_000;
/// A compressed log can hold far more than its own size.
const MOST_BYTES: usize = 64 << 20;
const PROBLEMS_SHOWN: usize = 20;

pub fn routes(routes: &mut ServiceConfig) {
    routes.service(submit_alerts);
}

#[derive(Serialize, ToSchema)]
struct Submitted {
    /// As `submission`, it lists the jobs.
    id: String,
    jobs: Vec<String>,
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
    gateway: State,
) -> Answer {
    let body = input::read_body(&request, body, gateway.settings.max_body_bytes).await?;
    let store = gateway.store.clone();
    let (submission, mut problems) = web::block(move || {
        let (alerts, problems) = read(&body)?;
        Ok::<_, Problem>((store.pasted(&alerts)?, problems))
    })
    .await??;
    let receipt = gateway.intake.accept(submission).await?;
    gateway.jobs_queued.send_replace(());
    gateway
        .store
        .audit(
            &caller.actor,
            Event::AlertsSubmitted {
                alerts: receipt.job_ids.len(),
            }
            .about(&receipt.id),
        )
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

fn read(log: &[u8]) -> Answer<(Vec<Received>, Vec<String>)> {
    let (mut alerts, mut problems, mut bytes) = (Vec::new(), Vec::new(), 0);
    for record in files::alerts(log, &Reading::default()) {
        match record {
            Ok(alert) => {
                bytes += alert.size();
                alerts.push(Received::from(alert));
            }
            Err(bad) => problems.push(neutralise(&bad.to_string())),
        }
        if alerts.len() + problems.len() > MOST_RECORDS || bytes > MOST_BYTES {
            let message = format!(
                "a log may hold {MOST_RECORDS} records and {} MiB of requests; split it, or use `verify`",
                MOST_BYTES >> 20
            );
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_many_alerts",
                message,
            ));
        }
    }
    if alerts.is_empty() {
        let problem = problems.first().map_or("it holds no alert", String::as_str);
        return Err(Problem::new(StatusCode::BAD_REQUEST, "unreadable", problem));
    }
    Ok((alerts, problems))
}
