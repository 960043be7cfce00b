//! A connector's share of the queue, under the connector's id.

use sea_orm::entity::prelude::*;

use crate::domain::ConnectorId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "lanes")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConnectorId,
    /// Its alerts that are not judged yet.
    pub backlog: i64,
    pub last_alert_at: Option<i64>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
