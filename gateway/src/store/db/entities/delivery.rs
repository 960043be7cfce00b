//! A verdict in the outbox, on its way to one destination.

use sea_orm::entity::prelude::*;

use crate::domain::{ConnectorId, DeliveryId, DeliveryState, JobId, ReceiptId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "deliveries")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: DeliveryId,
    pub job_id: JobId,
    pub connector_id: ConnectorId,
    pub destination: String,
    pub receipt_id: ReceiptId,
    pub state: DeliveryState,
    pub attempts: i32,
    /// When the next try may start. A try in progress keeps it ahead.
    pub due_at: i64,
    /// The id of the try that is in progress, if one is.
    pub sender: Option<String>,
    pub give_up_at: i64,
    pub delivered_at: Option<i64>,
    pub last_error: Option<String>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
