//! Helpers for reading and deleting many rows.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{EntityTrait, QueryFilter};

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
