//! Twins and their findings.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::twin::Twin;

use super::frame::Frame;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::Finding;
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::state::State;

#[derive(Template)]
#[template(path = "twins.html")]
struct Twins {
    frame: Frame,
    twins: Vec<(Twin, Vec<Finding>)>,
}

/// The page of twins.
pub async fn twins(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let mut twins = Vec::new();
    for stored in app.store.twins().await? {
        let findings = app.store.findings(&stored.twin).await?;
        twins.push((stored.twin, findings));
    }
    render(&Twins {
        frame: Frame::new(&caller, &request),
        twins,
    })
}
