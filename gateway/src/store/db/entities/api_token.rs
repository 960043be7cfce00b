//! An API token's row.

use sea_orm::entity::prelude::*;

use crate::domain::Role;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "api_tokens")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub name: String,
    pub role: Role,
    pub digest: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    /// A keyed digest of the row, so that a change made in the database shows.
    #[sea_orm(column_name = "proof")]
    pub mac: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
