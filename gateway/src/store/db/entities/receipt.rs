//! One accepted webhook.

use sea_orm::entity::prelude::*;

use crate::domain::{ConnectorId, Receipt, ReceiptId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "receipts")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ReceiptId,
    pub connector_id: ConnectorId,
    /// A keyed digest of the connector, the sender's delivery id and the body.
    pub fingerprint: String,
    /// A JSON array, in the order of the body's alerts.
    pub job_ids: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    /// The receipt as a repeat of its request is given it.
    pub fn as_repeat(&self) -> anyhow::Result<Receipt> {
        Ok(Receipt {
            id: self.id.clone(),
            connector_id: self.connector_id.clone(),
            job_ids: serde_json::from_str(&self.job_ids)?,
            is_new: false,
        })
    }
}
