//! That a file showed a domain, an address or a hash. Its id is its digest and its file's id.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, JobId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "sightings")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    /// A keyed digest of the value, which is itself only in the sealed report.
    pub digest: String,
    pub alert_id: AlertId,
    /// The first of the file's jobs to show it.
    pub job_id: JobId,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
