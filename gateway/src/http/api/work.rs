//! Work on the queue: one act on one job, a selection, campaigns or all that a search finds.

use std::collections::HashSet;

use actix_web::web::Json;
use actix_web::{HttpRequest, post};
use chrono::{DateTime, Utc};
use sentinelsandbox_engine::Verdict;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Act, CampaignId, JobFilter, JobId, Work};
use crate::http::access::Analyst;
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;
use crate::store::{Chosen, Store};
use crate::support::error::UserError;
use crate::support::name::Name;

/// The most jobs in one request, and the most campaigns.
const MOST_JOBS: usize = 50_000;
const MOST_CAMPAIGNS: usize = 500;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(work_on_jobs);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Close,
    Reopen,
    Assign,
    Note,
    Overrule,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkWork {
    action: Action,
    /// Needed to `note` or `overrule`.
    note: Option<String>,
    /// The user to `assign` to. Left out, it is nobody.
    owner: Option<Name>,
    /// The verdict to `overrule` with.
    #[schema(value_type = Option<String>)]
    verdict: Option<Verdict>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    jobs: Vec<JobId>,
    /// Those of their jobs that match the query.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    campaigns: Vec<CampaignId>,
    /// Every job that matches the query.
    #[serde(default)]
    all: bool,
    /// When the list was read. A campaign's or a search's jobs that were judged later are left alone.
    seen_at: Option<DateTime<Utc>>,
}

impl BulkWork {
    fn work(&self) -> Result<Work, UserError> {
        let act = match self.action {
            Action::Close => Act::Close,
            Action::Reopen => Act::Reopen,
            Action::Assign => Act::Assign(self.owner.clone()),
            Action::Note => Act::Note,
            Action::Overrule => Act::Overrule(
                self.verdict
                    .ok_or_else(|| UserError::invalid("give a `verdict`"))?,
            ),
        };
        Ok(Work {
            act,
            note: self.note.clone(),
        })
    }

    /// The jobs that it asks for by campaign or by search, and does not name.
    async fn unnamed_jobs(&self, filter: JobFilter, store: &Store) -> HttpResult<Vec<JobId>> {
        let in_campaign = |id: &CampaignId| JobFilter {
            campaign: Some(id.clone()),
            ..filter.clone()
        };
        let filters = if self.all {
            vec![filter.clone()]
        } else {
            self.campaigns.iter().map(in_campaign).collect()
        };
        let mut ids = Vec::new();
        for filter in filters {
            ids.extend(
                store
                    .matching_ids(&filter, self.seen_at, MOST_JOBS as u64 + 1)
                    .await?,
            );
            if ids.len() > MOST_JOBS {
                return Err(too_many().into());
            }
        }
        let named: HashSet<_> = self.jobs.iter().collect();
        ids.retain(|id| !named.contains(id));
        ids.sort();
        ids.dedup();
        Ok(ids)
    }
}

fn too_many() -> UserError {
    UserError::Invalid(format!(
        "choose up to {MOST_JOBS} jobs and {MOST_CAMPAIGNS} campaigns at a time; nothing was changed"
    ))
}

/// Refuses a filter that a list would ignore, since the act would then reach more jobs than were meant.
fn check_filters(query: &str) -> Result<(), UserError> {
    let known = JobFilter::into_params(|| None);
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        // The console's address also says how its list is grouped.
        let is_known = name == "view" || known.iter().any(|parameter| parameter.name == name);
        if !is_known || value.trim().is_empty() {
            return Err(UserError::Invalid(format!(
                "{name:?} is empty or is no filter of jobs; nothing was changed"
            )));
        }
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
struct Worked {
    changed: usize,
    /// The jobs that the act does not apply to, or that it left open for their effect on a twin.
    skipped: usize,
}

/// Close, reopen, assign, annotate or overrule jobs
///
/// A job that worked on a twin is closed or cleared only if `jobs` names it alone.
#[utoipa::path(params(JobFilter), responses((status = 200, body = Worked)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/bulk")]
async fn work_on_jobs(
    caller: Analyst,
    request: HttpRequest,
    filter: Filter<JobFilter>,
    body: Json<BulkWork>,
    app: State,
) -> HttpResult<Json<Worked>> {
    if body.jobs.is_empty() && body.campaigns.is_empty() && !body.all {
        return Err(UserError::invalid("choose some jobs or campaigns, or all that match").into());
    }
    if body.jobs.len() > MOST_JOBS || body.campaigns.len() > MOST_CAMPAIGNS {
        return Err(too_many().into());
    }
    check_filters(request.query_string())?;
    let named = match body.jobs.len() {
        1 => Chosen::OneByOne,
        _ => Chosen::Together,
    };
    let (store, actor, work) = (&app.store, &caller.actor, body.work()?);
    let unnamed = body.unnamed_jobs(filter.0, store).await?;
    let changed = store.work(actor, &body.jobs, &work, named).await?
        + store.work(actor, &unnamed, &work, Chosen::Together).await?;
    Ok(Json(Worked {
        changed,
        skipped: body.jobs.len() + unnamed.len() - changed,
    }))
}
