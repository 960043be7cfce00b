//! Turns a judgement into all that is stored for it: signed evidence, and who is to be told.

use anyhow::Result;
use sentinelsandbox_engine::files::{FileReport, FileSettings};
use sentinelsandbox_engine::{Alert, Judgement, RedactedAlert};

use crate::delivery::Audience;
use crate::domain::{Approval, FileRecord, linking_values};
use crate::evidence::{sign_alert_verdict, sign_file_verdict};
use crate::keys::Identity;
use crate::store::{Claimed, ClaimedJob, FinishedJob};

/// Signs the verdict on an alert, and gathers all that is stored with it.
pub fn finished_alert(
    identity: &Identity,
    claimed: &Claimed<Alert>,
    judgement: Judgement,
    redacted: Option<RedactedAlert>,
) -> Result<FinishedJob> {
    let job = claimed.job.clone();
    let alert = claimed.input.as_ref().ok();
    let signed = sign_alert_verdict(identity, &job, alert, &judgement)?;
    let audience = Audience::of(&job.kind(), judgement.verdict, false);
    Ok(FinishedJob {
        job,
        judgement,
        signed,
        redacted,
        artifacts: Vec::new(),
        sightings: Vec::new(),
        uploads: alert.map(Alert::uploads).unwrap_or_default(),
        is_listed: audience != Audience::Nobody,
        is_for_siem: audience == Audience::AnalystsAndSiem,
        next_twin: None,
    })
}

/// Signs the verdict on a file, and gathers all that is stored with it.
pub fn finished_file(
    identity: &Identity,
    job: ClaimedJob,
    file: &FileRecord,
    report: FileReport,
    settings: &FileSettings,
    approval: Option<&Approval>,
) -> Result<FinishedJob> {
    let judgement = report.judgement.clone();
    let sightings = linking_values(&report)
        .into_iter()
        .map(str::to_owned)
        .collect();
    let (signed, artifacts) = sign_file_verdict(identity, &job, file, report, settings, approval)?;
    let audience = Audience::of(&job.kind(), judgement.verdict, file.carrier_id.is_some());
    Ok(FinishedJob {
        job,
        judgement,
        signed,
        redacted: None,
        artifacts,
        sightings,
        uploads: Vec::new(),
        is_listed: audience != Audience::Nobody,
        is_for_siem: audience == Audience::AnalystsAndSiem,
        next_twin: None,
    })
}
