//! Helpers for reading and deleting many rows.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Result;
use sea_orm::sea_query::{Expr, SelectStatement};
use sea_orm::{ConnectionTrait, EntityTrait, QueryFilter, TryGetable};

use super::database::Transaction;

/// The most rows in one statement, which keeps it under the database's limit on bound values.
pub const ROWS_PER_STATEMENT: usize = 500;

/// Rows by a key. Of several with the same key, the last stays.
pub fn by_key<Key: Clone + Eq + Hash, Row>(
    rows: Vec<Row>,
    key: impl Fn(&Row) -> &Key,
) -> HashMap<Key, Row> {
    rows.into_iter()
        .map(|row| (key(&row).clone(), row))
        .collect()
}

/// Deletes a table's rows that meet a condition, and counts them.
pub async fn delete_where<E: EntityTrait>(
    transaction: &Transaction,
    condition: Expr,
) -> Result<u64> {
    let deleted = E::delete_many().filter(condition).exec(transaction).await?;
    Ok(deleted.rows_affected)
}

/// The keys of a query's first rows, up to the one that fills a batch. Its columns are a key and a
/// size in bytes.
pub async fn keys_of_a_batch<Key: TryGetable>(
    database: &impl ConnectionTrait,
    sizes: &SelectStatement,
    most_bytes: i64,
) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    let mut bytes = 0;
    for row in database.query_all(sizes).await? {
        keys.push(row.try_get_by_index(0)?);
        bytes += row.try_get_by_index::<i64>(1)?;
        if bytes >= most_bytes {
            break;
        }
    }
    Ok(keys)
}
