//! Counts that say how things are going: verdicts by the hour, and each connector's queue, outbox and refusals.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::entities::tally::Model as Tally;
use super::entities::{delivery, job, lane, refusal, tally};
use super::listings::Finished;
use super::{DeliveryState, JobState, Store, before, begin, time_of};
use crate::support::id::made_at;

const HOUR: i64 = 3_600_000;
const REFUSALS_SHOWN: u64 = 20;

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Health {
    pub last_alert_at: Option<DateTime<Utc>>,
    /// Jobs that are not done.
    pub backlog: i64,
    pub oldest_waiting_since: Option<DateTime<Utc>>,
    pub pending_deliveries: i64,
    pub dead_letters: i64,
    pub last_refusal_at: Option<DateTime<Utc>>,
}

/// Webhooks that a connector turned away for one reason.
#[derive(Clone, Serialize, ToSchema)]
pub struct Refused {
    pub code: String,
    /// What the last of them was told, and where it came from.
    pub message: String,
    pub source: Option<String>,
    pub requests: i64,
    pub last_at: DateTime<Utc>,
}

impl Store {
    pub async fn tallies(&self, since: DateTime<Utc>) -> Result<Vec<Tally>> {
        Ok(tally::Entity::find()
            .filter(tally::Column::Hour.gte(since.timestamp_millis()))
            .all(&self.reader)
            .await?)
    }

    /// How many jobs are not done.
    pub async fn backlog(&self) -> Result<i64> {
        Ok(lane::Entity::find()
            .all(&self.reader)
            .await?
            .iter()
            .map(|lane| lane.backlog)
            .sum())
    }

    /// By connector id.
    pub async fn health(&self) -> Result<HashMap<String, Health>> {
        let mut all: HashMap<String, Health> = HashMap::new();
        for lane::Model {
            id,
            backlog,
            last_alert_at,
        } in lane::Entity::find().all(&self.reader).await?
        {
            let queued = job::Entity::find()
                .filter(job::Column::State.eq(JobState::Queued))
                .filter(job::Column::ConnectorId.eq(&id));
            let oldest = if backlog > 0 {
                queued
                    .order_by_asc(job::Column::Id)
                    .one(&self.reader)
                    .await?
            } else {
                None
            };
            let (last_alert_at, oldest_waiting_since) = (
                last_alert_at.map(time_of),
                oldest.map(|job| made_at(&job.id)),
            );
            all.insert(
                id,
                Health {
                    last_alert_at,
                    backlog,
                    oldest_waiting_since,
                    ..Health::default()
                },
            );
        }
        let undelivered = delivery::Entity::find()
            .select_only()
            .columns([delivery::Column::State, delivery::Column::ConnectorId])
            .expr(delivery::Column::ConnectorId.count())
            .filter(delivery::Column::State.is_in([DeliveryState::Pending, DeliveryState::Dead]))
            .group_by(delivery::Column::State)
            .group_by(delivery::Column::ConnectorId);
        for (state, id, count) in undelivered
            .into_tuple::<(DeliveryState, String, i64)>()
            .all(&self.reader)
            .await?
        {
            let health = all.entry(id).or_default();
            *if state == DeliveryState::Dead {
                &mut health.dead_letters
            } else {
                &mut health.pending_deliveries
            } = count;
        }
        let refused = refusal::Entity::find()
            .select_only()
            .column(refusal::Column::ConnectorId)
            .expr(refusal::Column::LastAt.max())
            .group_by(refusal::Column::ConnectorId);
        for (id, at) in refused
            .into_tuple::<(String, i64)>()
            .all(&self.reader)
            .await?
        {
            all.entry(id).or_default().last_refusal_at = Some(time_of(at));
        }
        Ok(all)
    }

    /// Adds refusals, each under its connector's id and a key that those with the same reason share.
    pub async fn count_refusals(&self, all: BTreeMap<(String, String), Refused>) -> Result<()> {
        use refusal::{Column, Entity, Model};
        let transaction = begin(&self.writer, None).await?;
        for (
            (connector_id, reason),
            Refused {
                code,
                message,
                source,
                requests,
                last_at,
            },
        ) in all
        {
            let id = self
                .identity
                .fingerprint("a refusal", &[connector_id.as_bytes(), reason.as_bytes()]);
            let mut update = OnConflict::column(Column::Id);
            update.update_columns([Column::Message, Column::Source, Column::LastAt]);
            update.value(
                Column::Requests,
                Expr::col((Entity, Column::Requests)).add(requests),
            );
            let row = Model {
                id,
                connector_id,
                code,
                message,
                source,
                requests,
                last_at: last_at.timestamp_millis(),
            };
            Entity::insert(row.into_active_model())
                .on_conflict(update)
                .exec_without_returning(&transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn refusals(&self, connector_id: &str) -> Result<Vec<Refused>> {
        let rows = refusal::Entity::find().filter(refusal::Column::ConnectorId.eq(connector_id));
        let rows = rows
            .order_by_desc(refusal::Column::LastAt)
            .limit(REFUSALS_SHOWN)
            .all(&self.reader)
            .await?;
        let refused = |refusal::Model {
                           code,
                           message,
                           source,
                           requests,
                           last_at,
                           ..
                       }| Refused {
            code,
            message,
            source,
            requests,
            last_at: time_of(last_at),
        };
        Ok(rows.into_iter().map(refused).collect())
    }
}

pub(super) async fn count(transaction: &DatabaseTransaction, all: &[Finished]) -> Result<()> {
    let mut counts = BTreeMap::new();
    // A replay is no new alert.
    for Finished { job, judgement, .. } in all
        .iter()
        .filter(|finished| finished.job.parent_id.is_none())
    {
        let hour = made_at(&job.id).timestamp_millis() / HOUR * HOUR;
        *counts
            .entry((
                hour,
                judgement.verdict.code(),
                judgement.class.clone().unwrap_or_default(),
            ))
            .or_insert(0) += 1;
    }
    let rows = counts.into_iter().map(|((hour, verdict, class), jobs)| {
        Tally {
            id: format!("{hour} {verdict} {class}"),
            hour,
            verdict: verdict.to_owned(),
            class,
            jobs,
        }
        .into_active_model()
    });
    let sum = Expr::col((tally::Entity, tally::Column::Jobs)).add(Expr::cust("excluded.jobs"));
    let update = OnConflict::column(tally::Column::Id)
        .value(tally::Column::Jobs, sum)
        .to_owned();
    tally::Entity::insert_many(Vec::from_iter(rows))
        .on_conflict(update)
        .exec_without_returning(transaction)
        .await?;
    Ok(())
}

/// Drops the hours that ended more than `keep` ago.
pub(super) async fn forget_tallies(
    transaction: &DatabaseTransaction,
    keep: Duration,
) -> Result<()> {
    tally::Entity::delete_many()
        .filter(tally::Column::Hour.lt(before(keep).saturating_sub(HOUR)))
        .exec(transaction)
        .await?;
    Ok(())
}
