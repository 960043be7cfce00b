//! One job.

use actix_web::{HttpRequest, web};
use askama::Template;
use sentinelsandbox_engine::{Evidence, Verdict};

use super::advice::Advised;
use super::show::{Show, Tone};
use super::{Frame, render};
use crate::http::access::Viewer;
use crate::http::{Answer, State};
use crate::store::{DeliveryState, JobRecord, JobState, Moment};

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
    timeline: Vec<Moment>,
    advised: Advised,
}

impl JobPage {
    fn evidence(&self) -> Option<&Evidence> {
        self.job.judgement()?.evidence.as_ref()
    }

    /// The input that worked is always among them, even where the redacted view masks or omits it.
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

    /// What a fixture built, as the text before the input that worked, that input, and the text after.
    fn around<'a>(&'a self, built: &'a str) -> (&'a str, &'a str, &'a str) {
        let input = self
            .evidence()
            .map(|evidence| evidence.input.as_str())
            .filter(|input| !input.is_empty());
        let found = input.and_then(|input| {
            built
                .split_once(input)
                .map(|(before, after)| (before, input, after))
        });
        found.unwrap_or((built, "", ""))
    }
}

pub async fn job(
    caller: Viewer,
    request: HttpRequest,
    id: web::Path<String>,
    gateway: State,
) -> Answer {
    let job = gateway.store.job(&id).await?;
    let (frame, timeline) = (
        Frame::new(&caller, &request),
        gateway.store.timeline(&job.id).await?,
    );
    match job.analysis {
        Some(_) => super::file::file(frame, job, timeline, &gateway).await,
        None => render(&JobPage {
            frame,
            advised: Advised::of(&job.id, &gateway).await?,
            job,
            timeline,
        }),
    }
}
