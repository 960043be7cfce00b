//! What an alert has done on its twin, under the id of the job that gave its verdict.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, JobId, ReceiptId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "twin_replays")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: JobId,
    pub alert_id: AlertId,
    pub receipt_id: ReceiptId,
    pub twin: String,
    /// The job that gives the first answer. That one stays the alert's, whatever a later image does.
    pub twin_job_id: JobId,
    /// The image of the latest answer.
    pub image: Option<String>,
    /// The latest answer's result. There is none while a replay waits.
    pub result: Option<String>,
    /// With the next two, the flaw that the first answer showed, if it showed one.
    pub route: Option<String>,
    pub parameter: Option<String>,
    pub class: Option<String>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
