//! One rule that fired on a job's request, at one place. Tuning and suppressions read these.

use sea_orm::entity::prelude::*;

use crate::domain::{JobId, Nature};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "rule_sites")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub job_id: JobId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub position: i32,
    pub host: String,
    pub route: String,
    pub rule: String,
    pub target: String,
    /// The job's, by the verdict that stands. It is copied here so that tuning reads one index.
    pub nature: Nature,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
