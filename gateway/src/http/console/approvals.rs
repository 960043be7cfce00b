//! The requests for deep runs.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::files::AllowedName;

use super::frame::Frame;
use super::page::render;
use super::show::Show;
use crate::domain::{Approval, ApprovalState, FileRecord};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::state::State;

#[derive(Template)]
#[template(path = "approvals.html")]
struct Approvals<'a> {
    frame: Frame,
    all: Vec<(Approval, FileRecord)>,
    allowed: &'a [AllowedName],
}

/// The page of approvals.
pub async fn approvals(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let mut all = Vec::new();
    for approval in app.store.approvals(None).await? {
        let file = app.store.file_of(&approval.job_id).await?;
        all.push((approval, file));
    }
    render(&Approvals {
        frame: Frame::new(&caller, &request),
        all,
        allowed: &app.settings.files.egress.allow,
    })
}
