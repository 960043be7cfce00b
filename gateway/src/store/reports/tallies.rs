//! How many jobs got each verdict and class, by the hour in which their alerts arrived.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter};

use super::listings::ListedJob;
use crate::store::db::connection::Store;
use crate::store::db::entities::tally::{Column, Entity, Model};
use crate::store::db::rows::delete_where;
use crate::store::db::time::before;
use crate::support::id::made_at;

const HOUR_MILLIS: i64 = 3_600_000;

impl Store {
    /// The tallies of the hours that start at or after this time.
    pub async fn tallies(&self, since: DateTime<Utc>) -> Result<Vec<Model>> {
        let recent = Entity::find().filter(Column::Hour.gte(since.timestamp_millis()));
        Ok(recent.all(&self.reader).await?)
    }
}

/// Counts finished jobs. A replay is no new alert, so it is left out.
pub async fn add_to_tallies(transaction: &DatabaseTransaction, jobs: &[ListedJob]) -> Result<()> {
    let mut counts = BTreeMap::new();
    for ListedJob { job, judgement, .. } in jobs {
        if job.parent_id.is_none() {
            let hour = made_at(&job.id).timestamp_millis() / HOUR_MILLIS * HOUR_MILLIS;
            let class = judgement.class.clone().unwrap_or_default();
            *counts
                .entry((hour, judgement.verdict.code(), class))
                .or_insert(0) += 1;
        }
    }
    let mut rows = Vec::new();
    for ((hour, verdict, class), jobs) in counts {
        let row = Model {
            id: format!("{hour} {verdict} {class}"),
            hour,
            verdict: verdict.to_owned(),
            class,
            jobs,
        };
        rows.push(row.into_active_model());
    }
    let sum = Expr::col((Entity, Column::Jobs)).add(Expr::cust("excluded.jobs"));
    let update = OnConflict::column(Column::Id)
        .value(Column::Jobs, sum)
        .to_owned();
    Entity::insert_many(rows)
        .on_conflict(update)
        .exec_without_returning(transaction)
        .await?;
    Ok(())
}

/// Drops the hours that ended more than `keep` ago.
pub async fn forget_tallies(transaction: &DatabaseTransaction, keep: Duration) -> Result<()> {
    let oldest_kept = before(keep).saturating_sub(HOUR_MILLIS);
    delete_where::<Entity>(transaction, Column::Hour.lt(oldest_kept)).await?;
    Ok(())
}
