//! One job.

use actix_web::{HttpRequest, web};
use askama::Template;
use sentinelsandbox_engine::{Evidence, Verdict};

use super::advice::Advised;
use super::frame::Frame;
use super::owners::owners;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::{
    DeliveryState, JobId, JobKind, JobRecord, JobState, TimelineEntry, Triage, time_of_event,
};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::state::State;

/// One of the request's values.
struct Input {
    location: String,
    value: String,
    worked: bool,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    frame: Frame,
    job: JobRecord,
    timeline: Vec<TimelineEntry>,
    advised: Advised,
    owners: Vec<String>,
}

impl JobPage {
    fn evidence(&self) -> Option<&Evidence> {
        self.job.judgement()?.evidence.as_ref()
    }

    /// The request's values. The input that worked is always among them, even where the redacted
    /// view masks or omits it.
    fn inputs(&self) -> Vec<Input> {
        let shown = |(location, value): &(String, String)| Input {
            location: location.clone(),
            value: value.clone(),
            worked: false,
        };
        let mut inputs: Vec<_> = self.job.alert.inputs.iter().map(shown).collect();
        if let Some(Evidence {
            parameter, input, ..
        }) = self.evidence()
        {
            let worked = Input {
                location: parameter.clone(),
                value: input.clone(),
                worked: true,
            };
            match inputs
                .iter()
                .position(|shown| shown.location == *parameter && shown.value == *input)
            {
                Some(position) => inputs[position] = worked,
                None => {
                    let outer = inputs
                        .iter()
                        .rposition(|shown| parameter.starts_with(&shown.location));
                    inputs.insert(outer.map_or(0, |position| position + 1), worked);
                }
            }
        }
        inputs
    }

    /// What a fixture built, as the text before the input that worked, that input, and the text
    /// after.
    fn around<'a>(&'a self, built: &'a str) -> (&'a str, &'a str, &'a str) {
        if let Some(evidence) = self.evidence()
            && !evidence.input.is_empty()
            && let Some((before, after)) = built.split_once(&evidence.input)
        {
            return (before, &evidence.input, after);
        }
        (built, "", "")
    }
}

/// The page of a job, whether an alert's or a file's.
pub async fn job(
    caller: Viewer,
    request: HttpRequest,
    id: web::Path<String>,
    app: State,
) -> HttpResult {
    let id = JobId::from(id.into_inner());
    let job = app.store.job(&id).await?;
    let frame = Frame::new(&caller, &request);
    let timeline = app.store.timeline(&job.id).await?;
    match job.kind {
        JobKind::File(_) | JobKind::RuleTrial { .. } => {
            super::file::file(frame, job, timeline, &app).await
        }
        JobKind::Alert | JobKind::Investigation { .. } | JobKind::Twin { .. } => render(&JobPage {
            owners: owners(&frame, &app.store).await?,
            frame,
            advised: Advised::of(&job.id, &app).await?,
            job,
            timeline,
        }),
    }
}
