//! The suppressions, and the form that adds one.

use std::collections::BTreeSet;

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_connectors::exclusion::RuleSite;
use serde::Deserialize;

use super::frame::Frame;
use super::page::render;
use super::show::Show;
use crate::domain::{ANY, JobId, JobRecord, Suppression};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;

/// The query that fills the form in from a job.
#[derive(Deserialize)]
pub struct Like {
    like: Option<JobId>,
}

/// What the form starts with.
#[derive(Default)]
struct Draft {
    host: String,
    route: String,
    parameters: String,
    rules: String,
}

impl Draft {
    /// The narrowest suppression that covers a job.
    fn covering(job: &JobRecord) -> Option<Self> {
        let sites = RuleSite::all_of(&job.alert, job.judgement()?);
        let list = |part: fn(&RuleSite) -> &String| {
            let named = sites
                .iter()
                .map(part)
                .filter(|it| !it.is_empty() && *it != RuleSite::ANY_RULE);
            let named: BTreeSet<_> = named.map(String::as_str).collect();
            if named.is_empty() {
                ANY.to_owned()
            } else {
                Vec::from_iter(named).join(", ")
            }
        };
        Some(Self {
            host: sites.first()?.host.clone(),
            route: sites.first()?.route.clone(),
            parameters: list(|site| &site.target),
            rules: list(|site| &site.rule),
        })
    }
}

#[derive(Template)]
#[template(path = "suppressions.html")]
struct Suppressions {
    frame: Frame,
    all: Vec<(Suppression, i64)>,
    draft: Draft,
}

/// The page of suppressions.
pub async fn suppressions(
    caller: Viewer,
    request: HttpRequest,
    query: Filter<Like>,
    app: State,
) -> HttpResult {
    let example = app.store.jobs(query.0.like.as_slice()).await?;
    render(&Suppressions {
        frame: Frame::new(&caller, &request),
        all: app.store.suppressions().await?,
        draft: example
            .first()
            .and_then(Draft::covering)
            .unwrap_or_default(),
    })
}
