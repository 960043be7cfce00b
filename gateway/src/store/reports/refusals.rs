//! The webhooks that each connector turned away, counted by reason.

use std::collections::BTreeMap;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect};

use crate::domain::{ConnectorId, RefusalCount};
use crate::store::db::connection::{Store, begin};
use crate::store::db::entities::refusal::{Column, Entity, Model};
use crate::store::db::time::time_of;

const REFUSALS_SHOWN: u64 = 20;

impl Store {
    /// Adds refusals, each under its connector's id and a key that those with the same reason
    /// share.
    pub async fn count_refusals(
        &self,
        all: BTreeMap<(ConnectorId, String), RefusalCount>,
    ) -> Result<()> {
        let transaction = begin(&self.writer, None).await?;
        for ((connector_id, reason), count) in all {
            let id = self
                .identity
                .fingerprint("a refusal", &[connector_id.as_bytes(), reason.as_bytes()]);
            let mut update = OnConflict::column(Column::Id);
            update.update_columns([Column::Message, Column::Source, Column::LastAt]);
            update.value(
                Column::Requests,
                Expr::col((Entity, Column::Requests)).add(count.requests),
            );
            let row = Model {
                id,
                connector_id,
                code: count.code,
                message: count.message,
                source: count.source,
                requests: count.requests,
                last_at: count.last_at.timestamp_millis(),
            };
            Entity::insert(row.into_active_model())
                .on_conflict(update)
                .exec_without_returning(&transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A connector's latest reasons for refusing, the newest first.
    pub async fn refusals(&self, connector_id: &ConnectorId) -> Result<Vec<RefusalCount>> {
        let rows = Entity::find()
            .filter(Column::ConnectorId.eq(connector_id))
            .order_by_desc(Column::LastAt)
            .limit(REFUSALS_SHOWN)
            .all(&self.reader)
            .await?;
        Ok(rows.into_iter().map(RefusalCount::from).collect())
    }
}

impl From<Model> for RefusalCount {
    fn from(row: Model) -> Self {
        Self {
            code: row.code,
            message: row.message,
            source: row.source,
            requests: row.requests,
            last_at: time_of(row.last_at),
        }
    }
}
