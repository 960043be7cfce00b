//! Moves every sealed value to the ring's newest key, so that older keys can be dropped.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sea_orm::ConnectionTrait;
use sea_orm::sea_query::{Expr, ExprTrait, Query};

use super::sealed_columns::{SEALED, SealedColumn};
use crate::audit::{Actor, Event};
use crate::store::db::connection::Store;
use crate::store::db::error::unless_damaged;

/// SQLite's longest pause between two tries at its lock is a little less.
const LONGEST_REST: Duration = Duration::from_millis(120);

/// The SQL for the id of the key that sealed a column's value.
fn key_id(column: &str) -> Expr {
    Expr::cust(format!("substr({column}, 1, 4)"))
}

impl Store {
    /// How many values each key seals, by the key's id.
    pub async fn key_use(&self) -> Result<BTreeMap<Vec<u8>, i64>> {
        let mut counts = BTreeMap::new();
        for SealedColumn { table, column, .. } in SEALED {
            let mut query = Query::select();
            query
                .expr(key_id(column))
                .expr(Expr::col("id").count())
                .from(table)
                .add_group_by([key_id(column)]);
            for row in self.upkeep.query_all(&query).await? {
                *counts.entry(row.try_get_by_index(0)?).or_default() +=
                    row.try_get_by_index::<i64>(1)?;
            }
        }
        Ok(counts)
    }

    /// Seals every value with the ring's newest key. It returns how many it had to leave, because
    /// they are damaged.
    pub async fn reseal(&self, actor: &Actor) -> Result<u64> {
        let newest = self.keys.ids().pop().context("the key ring is empty")?;
        let (mut values, mut damaged) = (0, 0);
        for sealed in &SEALED {
            let mut last_id = String::new();
            loop {
                let started = Instant::now();
                let change = self.change().await?;
                let is_old = key_id(sealed.column).ne(newest.clone());
                let rows = sealed.batch(&change.transaction, &last_id, is_old).await?;
                if rows.is_empty() {
                    break;
                }
                for (id, value) in rows {
                    match unless_damaged(sealed.open(&self.keys, &id, &value))? {
                        Some(plain) => {
                            let mut update = Query::update();
                            update
                                .table(sealed.table)
                                .value(sealed.column, self.keys.seal(sealed.purpose, &id, &plain)?)
                                .and_where(Expr::col("id").eq(&id));
                            values += change.transaction.execute(&update).await?.rows_affected();
                        }
                        None => damaged += 1,
                    }
                    last_id = id;
                }
                change.commit(actor, []).await?;
                // A gateway is another process, which gets SQLite's lock only by finding it free.
                tokio::time::sleep(started.elapsed().min(LONGEST_REST)).await;
            }
        }
        let event = Event::KeysResealed { values };
        self.audit(actor, event.about(hex::encode(newest))).await?;
        self.empty_journal().await?;
        Ok(damaged)
    }
}
