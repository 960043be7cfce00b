//! One file's job.

use askama::Template;
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::files::{Analysis, FileReport, FileSettings};

use super::advice::Advised;
use super::frame::Frame;
use super::owners::owners;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::{
    Approval, ApprovalState, DeliveryState, FileRecord, JobRecord, JobState, SharedValue,
    TimelineEntry, Triage,
};
use crate::http::problem::HttpResult;
use crate::http::state::AppState;

/// A page shows this many members and steps. The report has them all.
const MOST_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "file.html")]
struct FilePage<'a> {
    frame: Frame,
    job: JobRecord,
    timeline: Vec<TimelineEntry>,
    advised: Advised,
    owners: Vec<String>,
    file: FileRecord,
    report: Option<FileReport>,
    shared: Vec<SharedValue>,
    approvals: Vec<Approval>,
    settings: &'a FileSettings,
}

/// The page of a file's job.
pub async fn file(
    frame: Frame,
    job: JobRecord,
    timeline: Vec<TimelineEntry>,
    app: &AppState,
) -> HttpResult {
    let file = app.store.file_of(&job.id).await?;
    let report = app.store.file_report(&job.id).await?;
    render(&FilePage {
        owners: owners(&frame, &app.store).await?,
        frame,
        advised: Advised::of(&job.id, app).await?,
        shared: app.store.shared_values(&job.id, report.as_ref()).await?,
        approvals: app.store.approvals(Some(&job.id)).await?,
        job,
        timeline,
        file,
        report,
        settings: &app.settings.files,
    })
}
