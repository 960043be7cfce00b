//! How many jobs got each verdict and class, by the hour in which their alerts arrived.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use super::listings::ListedJob;
use crate::domain::JobId;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::listing;
use crate::store::db::entities::tally::{Column, Entity, Model};
use crate::store::db::rows::delete_where;
use crate::store::db::time::before;
use crate::store::jobs::lookup::find_job;
use crate::support::id::made_at;

const HOUR_MILLIS: i64 = 3_600_000;

impl Store {
    /// The tallies of the hours that start at or after this time.
    pub async fn tallies(&self, since: DateTime<Utc>) -> Result<Vec<Model>> {
        let recent = Entity::find().filter(Column::Hour.gte(since.timestamp_millis()));
        Ok(recent.filter(Column::Jobs.gt(0)).all(&self.reader).await?)
    }
}

/// How many jobs to add, by hour, verdict and class.
type Additions<'a> = BTreeMap<(i64, &'a str, String), i64>;

fn hour_of(id: &JobId) -> i64 {
    made_at(id).timestamp_millis() / HOUR_MILLIS * HOUR_MILLIS
}

/// Counts finished jobs. A replay is no new alert, so it is left out.
pub async fn add_to_tallies(transaction: &Transaction, jobs: &[ListedJob]) -> Result<()> {
    let mut counts = Additions::new();
    for ListedJob { job, judgement, .. } in jobs {
        if job.parent_id.is_none() {
            let class = judgement.class.clone().unwrap_or_default();
            let key = (hour_of(&job.id), judgement.verdict.code(), class);
            *counts.entry(key).or_default() += 1;
        }
    }
    add(transaction, counts).await
}

/// Counts overruled jobs under their new verdicts. Each listing is given as it was and as it is.
pub async fn move_in_tallies(
    transaction: &Transaction,
    changes: &[(&listing::Model, &listing::Model)],
) -> Result<()> {
    let mut counts = Additions::new();
    for (earlier, later) in changes {
        if earlier.verdict == later.verdict
            || find_job(transaction, &earlier.id)
                .await?
                .parent_id
                .is_some()
        {
            continue;
        }
        for (listing, jobs) in [(earlier, -1), (later, 1)] {
            let key = (
                hour_of(&listing.id),
                &*listing.verdict,
                listing.class.clone(),
            );
            *counts.entry(key).or_default() += jobs;
        }
    }
    add(transaction, counts).await
}

async fn add(transaction: &Transaction, counts: Additions<'_>) -> Result<()> {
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
pub async fn forget_tallies(transaction: &Transaction, keep: Duration) -> Result<()> {
    let oldest_kept = before(keep).saturating_sub(HOUR_MILLIS);
    delete_where::<Entity>(transaction, Column::Hour.lt(oldest_kept)).await?;
    Ok(())
}
