//! Lists of jobs, filtered and searched.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait, LikeExpr};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select,
};
use sentinelsandbox_engine::Priority;

use super::listings::shortened;
use super::paging::{cut_to_page, paged};
use crate::domain::{
    ConnectorId, JobFilter, JobId, JobRecord, JobState, NO_OWNER, Order, Page, Triage, Urgency,
};
use crate::store::config::connectors::connector_names;
use crate::store::db::connection::Store;
use crate::store::db::entities::listing::{Column, Entity};
use crate::store::db::entities::{job, rule_site, verdict};
use crate::support::error::UserError;
use crate::support::id::aged;
use crate::support::values::DayOrMoment;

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
                matching_listings(filter, connector_ids)?,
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
            items: self.readable_jobs(&ids).await?,
            next,
        })
    }

    /// The ids of the finished jobs that match a filter, whatever its page, up to `most`. With
    /// `seen_at`, those that were judged later are left out.
    pub async fn matching_ids(
        &self,
        filter: &JobFilter,
        seen_at: Option<DateTime<Utc>>,
        most: u64,
    ) -> Result<Vec<JobId>> {
        if filter.state.is_some_and(|state| state != JobState::Done) {
            return Ok(Vec::new());
        }
        let mut rows = matching_listings(filter, self.connector_ids(filter).await?)?;
        if let Some(since) = filter.since {
            rows = rows.filter(Column::Id.gte(aged(since.0)));
        }
        if let Some(seen_at) = seen_at {
            let was_there = verdict::Entity::find()
                .filter(
                    Expr::col((verdict::Entity, verdict::Column::Id)).equals((Entity, Column::Id)),
                )
                .filter(verdict::Column::DecidedAt.lte(seen_at.timestamp_millis()));
            rows = rows.filter(Expr::exists(was_there.into_query()));
        }
        let ids = rows.select_only().column(Column::Id).limit(most);
        Ok(ids.into_tuple().all(&self.reader).await?)
    }

    /// How many jobs are open, by priority.
    pub async fn open_jobs(&self) -> Result<BTreeMap<Priority, i64>> {
        let open = Entity::find().filter(is_within(Triage::Open.urgencies()));
        count_by_priority(open, &self.reader).await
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

/// How many of these listings have each priority.
pub async fn count_by_priority(
    listings: Select<Entity>,
    database: &impl ConnectionTrait,
) -> Result<BTreeMap<Priority, i64>> {
    let counts = listings
        .select_only()
        .column(Column::Urgency)
        .expr(Column::Id.count());
    let counts: Vec<(i32, i64)> = counts
        .group_by(Column::Urgency)
        .into_tuple()
        .all(database)
        .await?;
    let mut by_priority = BTreeMap::new();
    for (urgency, jobs) in counts {
        *by_priority.entry(Urgency(urgency).priority()).or_default() += jobs;
    }
    Ok(by_priority)
}

/// The SQL for a listing with one of these urgencies.
pub fn is_within(urgencies: RangeInclusive<i32>) -> Expr {
    Column::Urgency.between(*urgencies.start(), *urgencies.end())
}

/// The listings whose requests were made in a period, which may be open at either end.
pub fn in_period(from: Option<DayOrMoment>, to: Option<DayOrMoment>) -> Select<Entity> {
    let mut rows = Entity::find();
    if let Some(from) = from {
        rows = rows.filter(Column::EventAt.gte(from.start().timestamp_millis()));
    }
    if let Some(to) = to {
        rows = rows.filter(Column::EventAt.lt(to.end().timestamp_millis()));
    }
    rows
}

/// A listing's own rule sites.
pub fn its_sites() -> Select<rule_site::Entity> {
    let job_id = Expr::col((rule_site::Entity, rule_site::Column::JobId));
    rule_site::Entity::find().filter(job_id.equals((Entity, Column::Id)))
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
) -> Result<Select<Entity>> {
    let mut rows = in_period(filter.from, filter.to);
    if let Some(triage) = filter.triage {
        rows = rows.filter(is_within(triage.urgencies()));
    }
    if let Some(priority) = filter.priority {
        let urgencies = Triage::ALL.map(|triage| Urgency::all_with(triage, priority));
        rows = rows.filter(Column::Urgency.is_in(urgencies.into_iter().flatten()));
    }
    match filter.owner.as_deref() {
        Some(NO_OWNER) => rows = rows.filter(Column::Owner.is_null()),
        Some(owner) => rows = rows.filter(Column::Owner.eq(owner)),
        None => {}
    }
    if let Some(rule) = &filter.rule {
        let fired = its_sites().filter(rule_site::Column::Rule.eq(rule));
        rows = rows.filter(Expr::exists(fired.into_query()));
    }
    if let Some(status) = filter.status {
        rows = rows.filter(Column::Status.eq(i32::from(status)));
    }
    if let Some(id) = &filter.suppression {
        rows = rows.filter(Column::SuppressionId.eq(id));
    }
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
    ensure!(
        words.split_whitespace().count() <= MOST_WORDS,
        UserError::Invalid(format!("a search has at most {MOST_WORDS} words"))
    );
    for word in words.split_whitespace() {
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
    Ok(rows)
}
