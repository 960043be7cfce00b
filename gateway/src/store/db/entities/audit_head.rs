//! The one row that says where the audit trail ends, so that a cut shows.

use sea_orm::entity::prelude::*;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "audit_head")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub hash: String,
    /// A keyed digest of the row, so that a change made in the database shows.
    #[sea_orm(column_name = "proof")]
    pub mac: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
