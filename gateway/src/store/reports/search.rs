//! Lists of jobs, filtered and searched.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, LikeExpr};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};

use super::listings::shortened;
use super::paging::{cut_to_page, paged};
use crate::domain::{ConnectorId, JobFilter, JobId, JobRecord, JobState, Order, Page};
use crate::store::config::connectors::connector_names;
use crate::store::db::connection::Store;
use crate::store::db::entities::job;
use crate::store::db::entities::listing::{Column, Entity};

const MOST_WORDS: usize = 10;

impl Store {
    /// One page of the jobs that match a filter.
    pub async fn list_jobs(&self, filter: &JobFilter) -> Result<Page<JobRecord>> {
        let connector_ids = self.connector_ids(filter).await?;
        let wants_waiting = filter.state.is_some_and(|state| state != JobState::Done);
        let needs_listings = filter.needs_verdict() || filter.order == Some(Order::Urgent);

        // Only finished jobs have listings, so all others are looked for in the jobs' own table.
        let mut found: Vec<(i32, JobId)> = if wants_waiting && filter.needs_verdict() {
            Vec::new()
        } else if wants_waiting || !needs_listings {
            let jobs = paged(
                matching_jobs(filter, connector_ids),
                filter,
                None,
                job::Column::Id,
            );
            let ids: Vec<JobId> = jobs
                .select_only()
                .column(job::Column::Id)
                .into_tuple()
                .all(&self.reader)
                .await?;
            ids.into_iter().map(|id| (0, id)).collect()
        } else {
            let listings = paged(
                matching_listings(filter, connector_ids),
                filter,
                Some(Column::Urgency),
                Column::Id,
            );
            listings
                .select_only()
                .columns([Column::Urgency, Column::Id])
                .into_tuple()
                .all(&self.reader)
                .await?
        };
        let next = cut_to_page(&mut found, filter, |(urgency, id)| (*urgency, id));
        let ids: Vec<JobId> = found.into_iter().map(|(_, id)| id).collect();
        Ok(Page {
            items: self.jobs(&ids).await?,
            next,
        })
    }

    /// The ids behind the filter's connector, if it names one. A name can have belonged to several.
    pub(super) async fn connector_ids(
        &self,
        filter: &JobFilter,
    ) -> Result<Option<Vec<ConnectorId>>> {
        let Some(wanted) = &filter.connector else {
            return Ok(None);
        };
        let mut ids = Vec::new();
        for (id, name) in connector_names(&self.reader).await? {
            if name == *wanted {
                ids.push(id);
            }
        }
        // What an analyst pasted has no connector, and its name serves as the id.
        if ids.is_empty() {
            ids.push(wanted.clone().into());
        }
        Ok(Some(ids))
    }
}

fn matching_jobs(
    filter: &JobFilter,
    connector_ids: Option<Vec<ConnectorId>>,
) -> Select<job::Entity> {
    // A job that tries a model's proposal is shown only once it has earned a listing, and a
    // twin's job only through its parent.
    let its_listing = Entity::find()
        .filter(Expr::col((Entity, Column::Id)).equals((job::Entity, job::Column::Id)));
    let mut jobs = job::Entity::find()
        .filter(job::Column::Twin.is_null())
        .filter(job::is_no_proposal().or(Expr::exists(its_listing.into_query())));
    if let Some(state) = filter.state {
        jobs = jobs.filter(job::Column::State.eq(state));
    }
    if let Some(id) = &filter.submission {
        jobs = jobs.filter(job::Column::ReceiptId.eq(id));
    }
    if let Some(ids) = connector_ids {
        jobs = jobs.filter(job::Column::ConnectorId.is_in(ids));
    }
    jobs
}

fn matching_listings(
    filter: &JobFilter,
    connector_ids: Option<Vec<ConnectorId>>,
) -> Select<Entity> {
    let mut rows = Entity::find();
    if let Some(verdict) = filter.verdict {
        rows = rows.filter(Column::Verdict.eq(verdict.code()));
    }
    if let Some(class) = &filter.class {
        rows = rows.filter(Column::Class.eq(class));
    }
    if let Some(id) = &filter.campaign {
        rows = rows.filter(Column::CampaignId.eq(id));
    }
    if let Some(id) = &filter.submission {
        let jobs = job::Entity::find()
            .select_only()
            .column(job::Column::Id)
            .filter(job::Column::ReceiptId.eq(id));
        rows = rows.filter(Column::Id.in_subquery(jobs.into_query()));
    }
    let words = filter.q.as_deref().unwrap_or_default();
    for word in words.split_whitespace().take(MOST_WORDS) {
        let literal = shortened(word)
            .to_lowercase()
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        rows = rows.filter(Column::Words.like(LikeExpr::new(format!("%{literal}%")).escape('!')));
    }
    if let Some(ids) = connector_ids {
        rows = rows.filter(Column::ConnectorId.is_in(ids));
    }
    rows
}
