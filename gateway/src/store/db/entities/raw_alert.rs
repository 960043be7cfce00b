//! An alert's sealed raw view, under the alert's id.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, ConnectorId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "raw_alerts")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AlertId,
    pub connector_id: ConnectorId,
    pub sealed_alert: Vec<u8>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
