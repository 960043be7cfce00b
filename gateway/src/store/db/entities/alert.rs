//! An alert's redacted view, which outlives its raw one.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, ConnectorId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "alerts")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AlertId,
    pub connector_id: ConnectorId,
    /// A keyed digest of the connector and the whole alert, by which a repeat is known.
    pub fingerprint: String,
    pub redacted: String,
    pub origin: String,
    /// Whether it is under a legal hold.
    pub held: bool,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
