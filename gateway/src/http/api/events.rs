//! Live updates. They follow the audit trail, so a stream on any gateway shows what every worker
//! does.

use std::time::{Duration, Instant};

use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse, get};
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::http::access::Viewer;
use crate::http::peer;
use crate::http::problem::{HttpResult, Problem};
use crate::http::state::State;

const POLL: Duration = Duration::from_millis(500);
/// How long one stream lasts. A client then connects again, and so has to prove itself again.
const STREAM_LASTS: Duration = Duration::from_secs(45);

/// A place for each stream that may be open at once.
static STREAMS: Semaphore = Semaphore::const_new(1000);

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
    let too_many = |_| Problem::busy("too many event streams are open; try again");
    let place = STREAMS.try_acquire().map_err(too_many)?;
    let seen = match peer::header(&request, "last-event-id").and_then(|id| id.parse().ok()) {
        Some(seen) => seen,
        None => app.store.last_audit_seq().await?,
    };
    let ends = Instant::now() + STREAM_LASTS;
    let following = (app, seen, place);
    let events = stream::unfold(following, move |(app, seen, place)| async move {
        while Instant::now() < ends && !app.signals.stopping.is_cancelled() {
            // A stream waits out a fault of the database, which `/readyz` reports.
            if let Ok(Some((text, last))) = app.audit_tail.after(&app.store, seen).await {
                return Some((anyhow::Ok(Bytes::from(text)), (app, last, place)));
            }
            app.signals.sleep(POLL).await;
        }
        None
    });
    let greeting = stream::iter([Ok(Bytes::from(format!("retry: 500\nid: {seen}\n\n")))]);
    // The header stops nginx from holding events back.
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("x-accel-buffering", "no"))
        .streaming(greeting.chain(events)))
}
