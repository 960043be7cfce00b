//! Counters of recent tries at a password. They are rows, so every gateway sees the same ones.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::throttle::{Column, Entity, Model};
use crate::store::db::rows::delete_where;
use crate::store::db::time::{after, now};

/// A counter that has not expired.
pub struct ThrottleCount {
    pub attempts: i32,
    pub time_left: Duration,
}

impl Store {
    /// Those of these counters that have not expired, by id. It takes no lock.
    pub async fn throttle_counts(&self, ids: &[&str]) -> Result<HashMap<String, ThrottleCount>> {
        live_counts(&self.reader, ids).await
    }
}

impl Change<'_> {
    /// Those of these counters that have not expired, by id.
    pub async fn throttle_counts(&self, ids: &[&str]) -> Result<HashMap<String, ThrottleCount>> {
        live_counts(&self.transaction, ids).await
    }

    /// Sets each counter to a number of tries, to expire after `lifetime`.
    pub async fn set_throttles(
        &self,
        counts: Vec<(String, i32)>,
        lifetime: Duration,
    ) -> Result<()> {
        let rows = counts.into_iter().map(|(id, attempts)| {
            Model {
                id,
                attempts,
                expires_at: after(lifetime),
            }
            .into_active_model()
        });
        let update = OnConflict::column(Column::Id)
            .update_columns([Column::Attempts, Column::ExpiresAt])
            .to_owned();
        Entity::insert_many(rows)
            .on_conflict(update)
            .exec_without_returning(&self.transaction)
            .await?;
        Ok(())
    }

    /// Deletes these counters.
    pub async fn clear_throttles(&self, ids: &[&str]) -> Result<()> {
        delete_where::<Entity>(&self.transaction, Column::Id.is_in(ids.iter().copied())).await?;
        Ok(())
    }

    /// Takes one try off a counter.
    pub async fn lower_throttle(&self, id: &str) -> Result<()> {
        Entity::update_many()
            .col_expr(Column::Attempts, Expr::col(Column::Attempts).sub(1))
            .filter(Column::Id.eq(id))
            .exec(&self.transaction)
            .await?;
        Ok(())
    }
}

async fn live_counts(
    database: &impl ConnectionTrait,
    ids: &[&str],
) -> Result<HashMap<String, ThrottleCount>> {
    let live = Entity::find()
        .filter(Column::Id.is_in(ids.iter().copied()))
        .filter(Column::ExpiresAt.gt(now()));
    let mut counts = HashMap::new();
    for row in live.all(database).await? {
        let time_left = Duration::from_millis(row.expires_at.abs_diff(now()));
        counts.insert(
            row.id,
            ThrottleCount {
                attempts: row.attempts,
                time_left,
            },
        );
    }
    Ok(counts)
}
