//! Who handed a file in, and why. A file has rows in `alerts` and `raw_alerts` too, under the same
//! id, so that lists, holds and retention treat it as they do an alert.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, JobId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "files")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AlertId,
    pub name: String,
    pub size: i64,
    pub sha256: String,
    pub submitter: String,
    pub consent: String,
    /// The job of the alert that it came in.
    pub carrier_id: Option<JobId>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
