//! One call to the model, kept with its job.

use sea_orm::entity::prelude::*;

use crate::domain::{AdviceId, AdvicePurpose, JobId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "advice")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AdviceId,
    pub job_id: JobId,
    pub purpose: AdvicePurpose,
    pub model: String,
    pub prompt: String,
    /// The model's reply as a JSON string, since it may hold any character.
    pub reply: Option<String>,
    pub outcome: Option<String>,
    /// What is shown of it: a summary, a proposal, a rule, or why there is none.
    pub text: Option<String>,
    pub follow_up_id: Option<JobId>,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
