//! A request for a deep run of a file, and an admin's decision on it.

use sea_orm::entity::prelude::*;

use crate::domain::{AlertId, ApprovalId, ApprovalState, JobId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "approvals")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ApprovalId,
    pub alert_id: AlertId,
    pub job_id: JobId,
    pub memory_dump: bool,
    pub egress: bool,
    pub reason: String,
    pub asker: String,
    pub state: ApprovalState,
    pub expires_at: i64,
    pub decider: Option<String>,
    pub run_id: Option<JobId>,
    /// A keyed digest of all the above.
    pub mac: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
