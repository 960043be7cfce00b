//! What lists sort, filter and group a finished job by, under its id. It is narrow, so that a scan
//! is quick.

use sea_orm::entity::prelude::*;

use crate::domain::{CampaignId, ConnectorId, JobId, SuppressionId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "listings")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: JobId,
    pub connector_id: ConnectorId,
    pub campaign_id: CampaignId,
    /// The verdict that stands: an analyst's, if one has overruled.
    pub verdict: String,
    pub class: String,
    /// The number of an [`Urgency`](crate::domain::Urgency), which holds its triage and priority.
    pub urgency: i32,
    /// When its request was made, or else when its alert arrived. It is null only during an upgrade.
    pub event_at: Option<i64>,
    /// What it shares with every other job of the same request.
    pub event_key: Option<String>,
    pub status: Option<i32>,
    pub owner: Option<String>,
    pub suppression_id: Option<SuppressionId>,
    /// What a search looks through, in lower case.
    pub words: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
