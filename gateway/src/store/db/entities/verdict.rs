//! A verdict, under its job's id. It is never rewritten.

use sea_orm::entity::prelude::*;

use crate::domain::JobId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "verdicts")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: JobId,
    /// JSON, as `phrases::shorten` leaves it. So is the statement.
    pub judgement: String,
    pub decided_at: i64,
    /// The signed evidence. A verdict from an older release has none.
    pub statement: Option<String>,
    pub signature: Option<String>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
