//! One call to the model, kept with its job.

use sea_orm::entity::prelude::*;

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "advice")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub job_id: String,
    pub purpose: Purpose,
    pub model: String,
    pub prompt: String,
    /// As a JSON string, since it may hold any character.
    pub reply: Option<String>,
    pub outcome: Option<String>,
    /// What is shown of it: a summary, a proposal, a rule, or why there is none.
    pub text: Option<String>,
    pub follow_up_id: Option<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    EnumIter,
    DeriveActiveEnum,
    serde::Serialize,
    utoipa::ToSchema,
)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Investigation,
    Summary,
    Rule,
}

impl Purpose {
    pub fn code(self) -> &'static str {
        match self {
            Self::Investigation => "investigation",
            Self::Summary => "summary",
            Self::Rule => "rule",
        }
    }
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
