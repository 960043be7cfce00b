//! A run of jobs from one source against one host, under the id of its first.

use sea_orm::entity::prelude::*;

use crate::domain::{CampaignId, ConnectorId, JobId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "campaigns")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: CampaignId,
    /// A keyed digest of the connector, source and host. A job with no source has none, and is a
    /// campaign by itself.
    pub fingerprint: Option<String>,
    pub connector_id: ConnectorId,
    /// The urgency of the lead job, which is the newest of the most urgent.
    pub urgency: i32,
    pub lead_job_id: JobId,
    pub last_job_id: JobId,
    pub jobs: i64,
    pub reproduced: i64,
    pub cleared: i64,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
