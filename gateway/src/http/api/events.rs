//! Live updates. They follow the audit trail, so a stream on any gateway shows what every worker
//! does.

use std::time::{Duration, Instant};

use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse, get};
use futures_util::{StreamExt, stream};
use serde_json::json;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::audit::AuditEntry;
use crate::http::access::Viewer;
use crate::http::peer;
use crate::http::problem::HttpResult;
use crate::http::state::State;

const POLL: Duration = Duration::from_millis(500);
/// How long one stream lasts. A client then connects again, and so has to prove itself again.
const STREAM_LASTS: Duration = Duration::from_secs(45);

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(stream_events);
}

/// Follow verdicts, deliveries and changes as server-sent events
///
/// Each event's data has the `action`, `subject` and `detail` of an audit entry. The stream ends after 45 seconds; connect
/// again with `Last-Event-ID` to miss nothing.
#[utoipa::path(responses((status = 200, body = String, content_type = "text/event-stream")), security(("role" = ["viewer"])))]
#[get("/v1/events")]
async fn stream_events(_: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let seen = match peer::header(&request, "last-event-id").and_then(|id| id.parse().ok()) {
        Some(seen) => seen,
        None => app.store.last_audit_seq().await?,
    };
    let ends = Instant::now() + STREAM_LASTS;
    let events = stream::try_unfold((app, seen), move |(app, seen): (State, i64)| async move {
        while Instant::now() < ends && !app.signals.stopping.is_cancelled() {
            let entries = app.store.audit_after(seen).await?;
            if let Some(last) = entries.last() {
                let text: String = entries.iter().map(event).collect();
                return Ok(Some((Bytes::from(text), (app, last.seq))));
            }
            app.signals.sleep(POLL).await;
        }
        anyhow::Ok(None)
    });
    let greeting = stream::iter([Ok(Bytes::from(format!("retry: 500\nid: {seen}\n\n")))]);
    // The header stops nginx from holding events back.
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("x-accel-buffering", "no"))
        .streaming(greeting.chain(events)))
}

fn event(entry: &AuditEntry) -> String {
    let data = json!({"action": entry.action, "subject": entry.subject, "detail": entry.detail});
    format!("id: {}\ndata: {data}\n\n", entry.seq)
}
