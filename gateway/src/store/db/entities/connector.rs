//! A connector's row.

use sea_orm::entity::prelude::*;

use crate::domain::ConnectorId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connectors")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConnectorId,
    pub name: String,
    pub kind: String,
    pub sealed_settings: Vec<u8>,
    pub revision: i64,
    pub created_at: i64,
    /// A removed connector keeps its row, so that its jobs keep its name.
    pub removed_at: Option<i64>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
