//! What a destination is told of a job.

use sentinelsandbox_connectors::delivery::Notice;
use sentinelsandbox_engine::Priority;
use url::Url;

use crate::domain::JobRecord;

/// The notice of the verdict that stands now, if the job has one. So a verdict that is sent late never
/// undoes its own overruling. `replayed` is the alert's first job, if this one is a later one.
pub fn notice_of(
    job: &JobRecord,
    replayed: Option<&JobRecord>,
    destination: &str,
    public_url: Option<&Url>,
) -> Option<Notice> {
    let (original, decided_at) = job.decision.as_ref()?;
    // The try that is under way has been counted.
    let has_been_tried = tries(job, destination) > 1;
    let mut notice = Notice {
        job_id: job.id.to_string(),
        connector: job.connector.clone(),
        alert_id: job.alert.id.clone(),
        origin: job.origin.clone(),
        judgement: job.standing()?.into_owned(),
        decided_at: job.overruling.as_ref().map_or(*decided_at, |note| note.at),
        is_retry: has_been_tried,
    }
    .with_priority(job.priority()?)
    .about(&job.alert);

    if let Some(url) = public_url {
        let page = job.parent_id.as_ref().filter(|_| job.kind.twin().is_some());
        let base = url.as_str().trim_end_matches('/');
        notice = notice.with_link(&format!("{base}/jobs/{}", page.unwrap_or(&job.id)));
    }
    if !job.may_close() {
        notice = notice.leaving_open();
    }
    if let Some(note) = &job.overruling {
        notice = notice.overruling(original.verdict, &note.author);
    }
    let is_overruled_itself = job.overruling.is_some() && job.parent_id.is_none();
    let first_sent = match replayed {
        Some(first) if tries(first, destination) > 0 => first.judgement(),
        None if has_been_tried && is_overruled_itself => Some(original),
        _ => None,
    };
    if let Some(sent) = first_sent {
        notice = notice.after_sending(sent.verdict, Priority::of(&job.alert, sent));
    }
    Some(notice)
}

fn tries(job: &JobRecord, destination: &str) -> u32 {
    let there = job
        .deliveries
        .iter()
        .filter(|it| it.destination == destination);
    there.map(|delivery| delivery.attempts).sum()
}
