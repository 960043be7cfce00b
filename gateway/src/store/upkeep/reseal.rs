//! Moves every sealed value to the ring's newest key, so that older keys can be dropped.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use sea_orm::ConnectionTrait;
use sea_orm::sea_query::{Expr, ExprTrait, Query};

use crate::audit::{Actor, Event};
use crate::keys::SealPurpose;
use crate::store::db::connection::Store;
use crate::store::db::rows::ROWS_PER_STATEMENT;

/// Every table and column that holds sealed values. Each is bound to its row's `id`.
const SEALED: [(&str, &str, SealPurpose); 4] = [
    ("configuration", "sealed_value", SealPurpose::Configuration),
    (
        "connectors",
        "sealed_settings",
        SealPurpose::ConnectorSettings,
    ),
    ("raw_alerts", "sealed_alert", SealPurpose::RawAlert),
    ("chunks", "sealed_bytes", SealPurpose::Quarantine),
];

/// The SQL for the id of the key that sealed a column's value.
fn key_id(column: &str) -> Expr {
    Expr::cust(format!("substr({column}, 1, 4)"))
}

impl Store {
    /// How many values each key seals, by the key's id.
    pub async fn key_use(&self) -> Result<BTreeMap<Vec<u8>, i64>> {
        let mut counts = BTreeMap::new();
        for (table, column, _) in SEALED {
            let mut query = Query::select();
            query
                .expr(key_id(column))
                .expr(Expr::col("id").count())
                .from(table)
                .add_group_by([key_id(column)]);
            for row in self.reader.query_all(&query).await? {
                *counts.entry(row.try_get_by_index(0)?).or_default() +=
                    row.try_get_by_index::<i64>(1)?;
            }
        }
        Ok(counts)
    }

    /// Seals every value with the ring's newest key, and counts those that it changed.
    pub async fn reseal(&self, actor: &Actor) -> Result<u64> {
        let newest = self.keys.ids().pop().context("the key ring is empty")?;
        let mut values = 0;
        for (table, column, purpose) in SEALED {
            let mut last_id = String::new();
            loop {
                let change = self.change().await?;
                let mut batch = Query::select();
                batch
                    .columns(["id", column])
                    .from(table)
                    .and_where(Expr::col("id").gt(&last_id))
                    .and_where(key_id(column).ne(newest.clone()))
                    .order_by("id", sea_orm::Order::Asc)
                    .limit(ROWS_PER_STATEMENT as u64);
                let rows = change.transaction.query_all(&batch).await?;
                for row in &rows {
                    let id: String = row.try_get_by_index(0)?;
                    let sealed: Vec<u8> = row.try_get_by_index(1)?;
                    let plain = self.keys.open(purpose, &id, &sealed)?;
                    let mut update = Query::update();
                    update
                        .table(table)
                        .value(column, self.keys.seal(purpose, &id, &plain)?)
                        .and_where(Expr::col("id").eq(&id));
                    values += change.transaction.execute(&update).await?.rows_affected();
                    last_id = id;
                }
                change.commit(actor, []).await?;
                if rows.is_empty() {
                    break;
                }
            }
        }
        self.audit(
            actor,
            Event::KeysResealed { values }.about(hex::encode(newest)),
        )
        .await?;
        self.empty_journal().await?;
        Ok(values)
    }
}
