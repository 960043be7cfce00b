//! Lists of jobs: filtered, searched, and paged by position so that a deep page costs no more than the first.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, LikeExpr};
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Select,
};
use sentinelsandbox_connectors::exclusion::Place;
use sentinelsandbox_engine::{Judgement, RedactedAlert, Verdict};
use serde::{Deserialize, Serialize};

use super::entities::job;
use super::entities::listing::{Column, Entity, Model};
use super::{JobRecord, JobState, Store, connectors, health, insert_all};
use crate::settings::Span;
use crate::support::id::aged;

const USUAL_PAGE: u64 = 50;
const LARGEST_PAGE: u64 = 500;
/// Of one searchable or indexed text. PostgreSQL refuses to index a long row.
const LONGEST_TEXT: usize = 120;
const MOST_WORD_BYTES: usize = 1500;

pub(super) struct Finished {
    pub job: job::Model,
    pub alert: RedactedAlert,
    pub judgement: Judgement,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Newest,
    /// Reproduced and not blocked by the WAF; reproduced; undecided; cleared. Within each, the newest first.
    Urgent,
}

/// Waiting jobs have no verdict yet, so they match only `state`, `connector`, `submission` and `since`, in the newest order.
#[derive(Clone, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Words to find in an alert's id, source, host, path and rule, and in its verdict's reason and evidence.
    pub q: Option<String>,
    /// The verdict that stands, after any overruling.
    #[param(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    pub class: Option<String>,
    pub connector: Option<String>,
    pub campaign: Option<String>,
    /// The id that a pasted alert or log was given.
    pub submission: Option<String>,
    #[param(inline)]
    pub state: Option<JobState>,
    /// How far back to look, such as `24h`.
    #[param(value_type = Option<String>)]
    pub since: Option<Span>,
    #[param(inline)]
    pub order: Option<Order>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 unless given, and at most 500.
    pub limit: Option<u64>,
}

impl JobFilter {
    /// Whether it asks for anything that only a finished job has.
    pub fn needs_verdict(&self) -> bool {
        self.q.is_some()
            || self.verdict.is_some()
            || self.class.is_some()
            || self.campaign.is_some()
    }

    fn size(&self) -> u64 {
        self.limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
    }

    /// Applies the order, period and page to rows that have an urgency and a job's id.
    pub(super) fn page<E: EntityTrait>(
        &self,
        rows: Select<E>,
        urgency: Option<E::Column>,
        id: E::Column,
    ) -> Select<E> {
        let urgency = urgency.filter(|_| self.order == Some(Order::Urgent));
        let after = self.after.as_ref().and_then(|after| after.split_once('.'));
        rows.apply_if(self.since, |rows, since| rows.filter(id.gte(aged(since.0))))
            .apply_if(after, |rows, (last_urgency, last_id)| {
                let last = Expr::tuple([
                    Expr::value(last_urgency.parse().unwrap_or(0_i32)),
                    Expr::value(last_id),
                ]);
                rows.filter(match urgency {
                    Some(urgency) => Expr::tuple([Expr::col(urgency), Expr::col(id)]).lt(last),
                    None => id.lt(last_id),
                })
            })
            .apply_if(urgency, QueryOrder::order_by_desc)
            .order_by_desc(id)
            .limit(self.size() + 1)
    }

    /// Cuts the row that was fetched only to learn that there are more.
    pub(super) fn next<T>(
        &self,
        rows: &mut Vec<T>,
        position: impl Fn(&T) -> (i32, &String),
    ) -> Option<String> {
        if rows.len() as u64 <= self.size() {
            return None;
        }
        rows.pop();
        rows.last()
            .map(position)
            .map(|(urgency, id)| format!("{urgency}.{id}"))
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

pub(super) fn urgency(verdict: Verdict, blocked: Option<bool>) -> i32 {
    match (verdict, blocked) {
        (Verdict::Reproduced, Some(false)) => 4,
        (Verdict::Reproduced, None) | (Verdict::FileFindings, _) => 3,
        (Verdict::Reproduced, Some(true)) => 2,
        (Verdict::NotReproduced | Verdict::FileNoFindings, _) => 0,
        _ => 1,
    }
}

impl Store {
    pub async fn list_jobs(&self, filter: &JobFilter) -> Result<Page<JobRecord>> {
        let connector_ids = self.connector_ids(filter).await?;
        let is_waiting = filter.state.is_some_and(|state| state != JobState::Done);
        let mut found: Vec<(i32, String)> = if is_waiting && filter.needs_verdict() {
            Vec::new()
        } else if is_waiting || !(filter.needs_verdict() || filter.order == Some(Order::Urgent)) {
            let is_listed = Entity::find()
                .filter(Expr::col((Entity, Column::Id)).equals((job::Entity, job::Column::Id)));
            let jobs = job::Entity::find()
                .filter(
                    job::Column::Proposal
                        .is_null()
                        .or(Expr::exists(is_listed.into_query())),
                )
                .apply_if(filter.state, |jobs, state| {
                    jobs.filter(job::Column::State.eq(state))
                })
                .apply_if(filter.submission.as_ref(), |jobs, id| {
                    jobs.filter(job::Column::ReceiptId.eq(id))
                })
                .apply_if(connector_ids, |jobs, ids| {
                    jobs.filter(job::Column::ConnectorId.is_in(ids))
                });
            let ids = filter
                .page(jobs, None, job::Column::Id)
                .select_only()
                .column(job::Column::Id);
            ids.into_tuple()
                .all(&self.reader)
                .await?
                .into_iter()
                .map(|id| (0, id))
                .collect()
        } else {
            let listings = matching(filter).apply_if(connector_ids, |rows, ids| {
                rows.filter(Column::ConnectorId.is_in(ids))
            });
            let listings = filter.page(listings, Some(Column::Urgency), Column::Id);
            listings
                .select_only()
                .columns([Column::Urgency, Column::Id])
                .into_tuple()
                .all(&self.reader)
                .await?
        };
        let next = filter.next(&mut found, |(urgency, id)| (*urgency, id));
        Ok(Page {
            items: self
                .jobs(&Vec::from_iter(found.into_iter().map(|(_, id)| id)))
                .await?,
            next,
        })
    }

    /// A name can have belonged to several connectors. What is pasted has its name for an id.
    pub(super) async fn connector_ids(&self, filter: &JobFilter) -> Result<Option<Vec<String>>> {
        let Some(wanted) = &filter.connector else {
            return Ok(None);
        };
        let named = connectors::names(&self.reader)
            .await?
            .into_iter()
            .filter(|(_, name)| name == wanted);
        let ids: Vec<_> = named.map(|(id, _)| id).collect();
        Ok(Some(if ids.is_empty() {
            vec![wanted.clone()]
        } else {
            ids
        }))
    }

    /// Enters finished jobs in the lists, their campaigns and the tallies.
    pub(super) async fn list(
        &self,
        transaction: &DatabaseTransaction,
        all: &[Finished],
    ) -> Result<()> {
        let campaign_ids = self.join_campaigns(transaction, all).await?;
        let rows = all
            .iter()
            .zip(campaign_ids)
            .map(|(finished, campaign_id)| listing(finished, campaign_id));
        insert_all(
            transaction,
            Vec::from_iter(rows.map(Model::into_active_model)),
        )
        .await?;
        health::count(transaction, all).await
    }
}

fn matching(filter: &JobFilter) -> Select<Entity> {
    let verdict = filter.verdict.map(|verdict| verdict.code().to_owned());
    let mut rows = Entity::find();
    for (column, wanted) in [
        (Column::Verdict, &verdict),
        (Column::Class, &filter.class),
        (Column::CampaignId, &filter.campaign),
    ] {
        rows = rows.apply_if(wanted.as_ref(), |rows, wanted| {
            rows.filter(column.eq(wanted))
        });
    }
    if let Some(id) = &filter.submission {
        let jobs = job::Entity::find()
            .select_only()
            .column(job::Column::Id)
            .filter(job::Column::ReceiptId.eq(id));
        rows = rows.filter(Column::Id.in_subquery(jobs.into_query()));
    }
    for word in filter
        .q
        .iter()
        .flat_map(|words| words.split_whitespace())
        .take(10)
    {
        let literal = shortened(word)
            .to_lowercase()
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        rows = rows.filter(Column::Words.like(LikeExpr::new(format!("%{literal}%")).escape('!')));
    }
    rows
}

fn listing(
    Finished {
        job,
        alert,
        judgement,
    }: &Finished,
    campaign_id: String,
) -> Model {
    let evidence = judgement
        .evidence
        .iter()
        .flat_map(|evidence| [&evidence.parameter, &evidence.input]);
    let described = [
        &alert.source_ip,
        &alert.host,
        &alert.path,
        &alert.rule_id,
        &alert.rule_name,
    ];
    let words = [&alert.id, &judgement.reason]
        .into_iter()
        .chain(described.into_iter().flatten())
        .chain(evidence);
    let words = Vec::from_iter(words.map(|text| shortened(text)))
        .join(" ")
        .to_lowercase();
    let Place {
        rule,
        host,
        route,
        target,
    } = Place::of(alert, judgement);
    Model {
        id: job.id.clone(),
        connector_id: job.connector_id.clone(),
        campaign_id,
        verdict: judgement.verdict.code().to_owned(),
        class: judgement.class.clone().unwrap_or_default(),
        urgency: urgency(judgement.verdict, alert.blocked),
        rule: shortened(&rule),
        host: shortened(&host),
        route: shortened(&route),
        target: shortened(&target),
        words: words[..words.floor_char_boundary(MOST_WORD_BYTES)].to_owned(),
    }
}

/// A cut is marked, so that a cut route is never taken for a real one.
fn shortened(text: &str) -> String {
    text.char_indices()
        .nth(LONGEST_TEXT)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
