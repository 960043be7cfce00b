//! One file's job.

use askama::Template;
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::files::{Analysis, FileReport};

use super::advice::Advised;
use super::show::{Show, Tone};
use super::{Frame, render};
use crate::http::Answer;
use crate::http::state::AppState;
use crate::store::{DeliveryState, FileRecord, JobRecord, JobState, Moment};

/// A page shows this many members and steps. The report has them all.
const MOST_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "file.html")]
struct FilePage {
    frame: Frame,
    job: JobRecord,
    timeline: Vec<Moment>,
    advised: Advised,
    file: FileRecord,
    report: Option<FileReport>,
    may_run: bool,
}

pub async fn file(
    frame: Frame,
    job: JobRecord,
    timeline: Vec<Moment>,
    gateway: &AppState,
) -> Answer {
    let (file, report) = (
        gateway.store.file_of(&job.id).await?,
        gateway.store.file_report(&job.id).await?,
    );
    render(&FilePage {
        frame,
        advised: Advised::of(&job.id, gateway).await?,
        job,
        timeline,
        file,
        report,
        may_run: gateway.settings.files.dynamic.enabled,
    })
}
