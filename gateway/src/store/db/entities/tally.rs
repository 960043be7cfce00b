//! How many jobs got one verdict and class in one hour.

use sea_orm::entity::prelude::*;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "tallies")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    /// When the hour began.
    pub hour: i64,
    pub verdict: String,
    pub class: String,
    pub jobs: i64,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
