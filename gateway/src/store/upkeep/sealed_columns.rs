//! The columns that hold sealed values, and how to go through one in bounded memory.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{ConnectionTrait, Order};

use crate::keys::{KeyRing, SealPurpose};
use crate::store::db::error::name_damage;
use crate::store::db::rows::{ROWS_PER_STATEMENT, keys_of_a_batch};

/// The size at which a batch takes no further row.
const BYTES_PER_BATCH: i64 = 2 << 20;

/// A column of sealed values. Each is bound to its row's `id`.
pub struct SealedColumn {
    pub table: &'static str,
    pub column: &'static str,
    pub purpose: SealPurpose,
}

pub const CONFIGURATION: SealedColumn = SealedColumn {
    table: "configuration",
    column: "sealed_value",
    purpose: SealPurpose::Configuration,
};
const CONNECTORS: SealedColumn = SealedColumn {
    table: "connectors",
    column: "sealed_settings",
    purpose: SealPurpose::ConnectorSettings,
};
pub const RAW_ALERTS: SealedColumn = SealedColumn {
    table: "raw_alerts",
    column: "sealed_alert",
    purpose: SealPurpose::RawAlert,
};
pub const CHUNKS: SealedColumn = SealedColumn {
    table: "chunks",
    column: "sealed_bytes",
    purpose: SealPurpose::Quarantine,
};
/// Every one of them.
pub const SEALED: [SealedColumn; 4] = [CONFIGURATION, CONNECTORS, RAW_ALERTS, CHUNKS];

impl SealedColumn {
    /// The ids and values of the next rows that meet a condition, in order.
    pub async fn batch(
        &self,
        database: &impl ConnectionTrait,
        after_id: &str,
        condition: Expr,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let ids = next_ids(database, self.table, self.column, after_id, condition).await?;
        let mut values = Query::select();
        values
            .columns(["id", self.column])
            .from(self.table)
            .and_where(Expr::col("id").is_in(ids))
            .order_by("id", Order::Asc);
        let mut rows = Vec::new();
        for row in database.query_all(&values).await? {
            rows.push((row.try_get_by_index(0)?, row.try_get_by_index(1)?));
        }
        Ok(rows)
    }

    pub fn open(&self, keys: &KeyRing, id: &str, value: &[u8]) -> Result<Vec<u8>> {
        let plain = keys.open(self.purpose, id, value);
        name_damage(plain, || format!("the row {id} of `{}`", self.table))
    }
}

/// The ids of the next rows that meet a condition, as many as a batch of this column has room for.
async fn next_ids(
    database: &impl ConnectionTrait,
    table: &'static str,
    column: &str,
    after_id: &str,
    condition: Expr,
) -> Result<Vec<String>> {
    let mut sizes = Query::select();
    sizes
        .column("id")
        .expr(Expr::cust(format!("CAST(length({column}) AS BIGINT)")))
        .from(table)
        .and_where(Expr::col("id").gt(after_id))
        .order_by("id", Order::Asc)
        .limit(ROWS_PER_STATEMENT as u64)
        .and_where(condition);
    keys_of_a_batch(database, &sizes, BYTES_PER_BATCH).await
}
