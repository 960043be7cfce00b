//! A sealed piece of a file, or of an artifact of its analysis. Its id is its artifact and its
//! place there.

use sea_orm::entity::prelude::*;

use crate::domain::AlertId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "chunks")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub alert_id: AlertId,
    /// The id of its file or job, a slash, and its name.
    pub artifact: String,
    /// Raw bytes go with the raw retention, and sanitised ones with the verdict.
    pub is_raw: bool,
    pub sealed_bytes: Vec<u8>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
