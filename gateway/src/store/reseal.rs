//! Moves every sealed value to the ring's newest key, so that older keys can be dropped.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use sea_orm::ConnectionTrait;
use sea_orm::sea_query::{Expr, ExprTrait, Query};

use super::{ROWS_PER_STATEMENT, Store};
use crate::audit::{Actor, Event};
use crate::keys::Purpose;

/// Every table and column that holds sealed values. Each is bound to its row's `id`.
const SEALED: [(&str, &str, Purpose); 4] = [
    ("configuration", "sealed_value", Purpose::Configuration),
    ("connectors", "sealed_settings", Purpose::ConnectorSettings),
    ("raw_alerts", "sealed_alert", Purpose::RawAlert),
    ("chunks", "sealed_bytes", Purpose::Quarantine),
];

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

    /// Counts the values that it moved.
    pub async fn reseal(&self, actor: &Actor) -> Result<u64> {
        let newest = self.keys.ids().pop().context("the key ring is empty")?;
        let mut values = 0;
        for (table, column, purpose) in SEALED {
            let mut last_id = Some(String::new());
            while let Some(after) = last_id.take() {
                let change = self.change().await?;
                let mut batch = Query::select();
                batch
                    .columns(["id", column])
                    .from(table)
                    .order_by("id", sea_orm::Order::Asc)
                    .limit(ROWS_PER_STATEMENT as u64);
                batch
                    .and_where(Expr::col("id").gt(after))
                    .and_where(key_id(column).ne(newest.clone()));
                for row in change.query_all(&batch).await? {
                    let (id, sealed): (String, Vec<u8>) =
                        (row.try_get_by_index(0)?, row.try_get_by_index(1)?);
                    let sealed =
                        self.keys
                            .seal(purpose, &id, &self.keys.open(purpose, &id, &sealed)?)?;
                    let update = Query::update()
                        .table(table)
                        .value(column, sealed)
                        .and_where(Expr::col("id").eq(&id))
                        .to_owned();
                    values += change.execute(&update).await?.rows_affected();
                    last_id = Some(id);
                }
                change.commit(actor, []).await?;
            }
        }
        self.audit(
            actor,
            Event::KeysResealed { values }.about(&hex::encode(newest)),
        )
        .await?;
        self.empty_journal().await?;
        Ok(values)
    }
}
