//! Takes a sender's alerts, and tells it what became of them.

use std::sync::Arc;

use actix_web::{HttpRequest, get, post, web};
use utoipa_actix_web::service_config::ServiceConfig;

use super::progress::{Progress, WaitParam};
use crate::connector::{Connector, Skipped};
use crate::domain::{JobState, Receipt, SKIPPED_CODE};
use crate::http::access::Viewer;
use crate::http::problem::{HttpResult, Problem};
use crate::http::query::Filter;
use crate::http::state::{AppState, State};
use crate::http::{input, metering, peer, sender};
use crate::intake::{BodyTerms, normalise};

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(receive_webhook).service(poll_receipt);
}

/// Take alerts from a connector's sender
#[utoipa::path(
    params(WaitParam),
    request_body(content = Object, description = "The vendor's own body"),
    responses(
        (status = 202, body = Progress, description = "All are stored. `Location` says where to poll"),
        (status = 200, body = Progress, description = "All were judged within `wait`"),
    ),
    security(("sender" = []))
)]
#[post("/v1/webhooks/{name}")]
async fn receive_webhook(
    request: HttpRequest,
    body: web::Payload,
    name: web::Path<String>,
    wait: Filter<WaitParam>,
    app: State,
) -> HttpResult {
    let connector = app.connectors.named(&name).await?;
    let wait = wait.0.duration()?;
    let (receipt, alert_ids, skipped) = accept(&request, body, &connector, &app)
        .await
        .inspect_err(|problem| note_refusal(&request, &connector, problem, &app))?;
    app.signals.announce_queued();
    note_skipped(&request, &connector, &skipped, &app);
    app.metrics
        .alerts_accepted
        .add(&[("connector", &name)], alert_ids.len());
    tracing::debug!(
        receipt = receipt.id.as_ref(),
        alerts = alert_ids.len(),
        "accepted"
    );

    let mut progress = if receipt.is_new && wait.is_zero() {
        Progress::queued(&receipt, &alert_ids)
    } else {
        // The alerts are stored, so a database that fails now must not turn the answer into a
        // refusal.
        Progress::wait_for(&app, &receipt, wait)
            .await
            .unwrap_or_else(|_| Progress::queued(&receipt, &alert_ids))
    };
    // A sender that does not wait always gets a 202, even for a repeat that is done.
    if wait.is_zero() {
        progress.state = JobState::Queued;
    }
    progress.skipped = skipped;
    Ok(progress.respond(&request, &connector, &receipt, &app))
}

/// Ask what became of a webhook's alerts
#[utoipa::path(
    params(WaitParam),
    responses((status = 202, body = Progress, description = "Some still wait"), (status = 200, body = Progress)),
    security(("sender" = []), ("role" = ["viewer"]))
)]
#[get("/v1/webhooks/{name}/receipts/{id}")]
async fn poll_receipt(
    request: HttpRequest,
    path: web::Path<(String, String)>,
    wait: Filter<WaitParam>,
    app: State,
) -> HttpResult {
    let (name, id) = path.into_inner();
    let connector = app.connectors.named(&name).await?;
    if Viewer::of(&request).is_err() {
        sender::check(&request, &connector, &app).await?;
    }
    let receipt = match app.store.receipt(&id.into()).await? {
        Some(receipt) if receipt.connector_id == connector.stored.id => receipt,
        _ => return Err(Problem::not_found("receipt")),
    };
    let progress = Progress::wait_for(&app, &receipt, wait.0.duration()?).await?;
    Ok(progress.respond(&request, &connector, &receipt, &app))
}

/// Takes a webhook through intake. It returns the receipt, the sender's ids for the alerts, and the
/// records that were skipped.
async fn accept(
    request: &HttpRequest,
    body: web::Payload,
    connector: &Arc<Connector>,
    app: &State,
) -> HttpResult<(Receipt, Vec<String>, Skipped)> {
    let webhook = sender::admit_webhook(request, body, connector, app).await?;
    let terms = BodyTerms {
        is_packed: input::is_packed(request)?,
        most_bytes: app.settings.max_body_bytes,
        most_alerts: app.settings.max_alerts_per_request,
    };
    let (read, turn) = normalise(&app.store, connector, webhook, terms).await?;
    if turn.is_none() {
        // Many small bodies may wait for a commit together, each now many times its size.
        metering::charge(request, read.submission.bytes())?;
    }
    let receipt = app.intake.accept(read.submission).await?;
    metering::release(request);
    Ok((receipt, read.alert_ids, read.skipped))
}

/// Lets the connector's page and the metrics say which records were skipped.
fn note_skipped(request: &HttpRequest, connector: &Connector, skipped: &Skipped, app: &AppState) {
    if skipped.is_empty() {
        return;
    }
    let name = connector.stored.name.as_str();
    app.metrics
        .records_skipped
        .add(&[("connector", name)], skipped.records);
    let source = peer::source(request, &app.settings);
    let note = |message: &str, count| {
        let id = &connector.stored.id;
        app.refusals.note(id, SKIPPED_CODE, message, source, count);
    };
    for problem in &skipped.problems {
        note(&format!("skipped a record, {problem}"), 1);
    }
    let undescribed = skipped.records - skipped.problems.len();
    if undescribed > 0 {
        note(
            "skipped further records of a body that had many",
            undescribed,
        );
    }
}

/// Lets the connector's page and the metrics say why a sender was refused.
pub fn note_refusal(
    request: &HttpRequest,
    connector: &Connector,
    problem: &Problem,
    app: &AppState,
) {
    app.metrics.requests_refused.add(
        &[
            ("connector", &connector.stored.name),
            ("code", problem.code),
        ],
        1,
    );
    let source = peer::source(request, &app.settings);
    app.refusals.note(
        &connector.stored.id,
        problem.code,
        &problem.message,
        source,
        1,
    );
}
