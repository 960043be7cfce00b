//! Webhooks that one connector turned away for one reason.

use sea_orm::entity::prelude::*;

use crate::domain::ConnectorId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "refusals")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub connector_id: ConnectorId,
    pub code: String,
    pub message: String,
    pub source: Option<String>,
    pub requests: i64,
    pub last_at: i64,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
