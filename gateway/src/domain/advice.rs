//! What the advisor's model is asked, and what it answers.

use chrono::{DateTime, Utc};
use sea_orm::{DeriveActiveEnum, EnumIter};
use serde::Serialize;

use super::ids::{AdviceId, JobId};

/// What the model was asked for.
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
#[schema(as = Purpose)]
pub enum AdvicePurpose {
    Investigation,
    Summary,
    Rule,
}

impl AdvicePurpose {
    /// The purpose's word in the API, the audit trail and the metrics.
    pub fn code(self) -> &'static str {
        match self {
            Self::Investigation => "investigation",
            Self::Summary => "summary",
            Self::Rule => "rule",
        }
    }
}

/// A call that is about to be made to the model.
pub struct ModelQuestion<'a> {
    pub job_id: &'a JobId,
    pub purpose: AdvicePurpose,
    pub model: &'a str,
    pub prompt: &'a str,
}

/// What came of a call to the model.
pub enum ModelAnswer {
    Summary(String),
    /// An `InvestigationSpec` for an alert or a rule for a file, to be tried in a job of its own.
    FollowUp(String),
    Malformed,
    Failed(String),
}

impl ModelAnswer {
    /// The answer's word in the API, the audit trail and the metrics.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Summary(_) | Self::FollowUp(_) => "answered",
            Self::Malformed => "malformed",
            Self::Failed(_) => "failed",
        }
    }
}

/// One call to the model, with its answer.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Advice {
    #[schema(value_type = String)]
    pub id: AdviceId,
    pub at: DateTime<Utc>,
    pub purpose: AdvicePurpose,
    /// Always true: no person has checked `text` or `reply`.
    pub model_written: bool,
    pub model: String,
    /// `answered`, `malformed` or `failed`; null while the model is being asked.
    pub outcome: Option<String>,
    pub text: Option<String>,
    /// The job that tries the proposal or the rule.
    #[schema(value_type = Option<String>)]
    pub follow_up: Option<JobId>,
    pub prompt: String,
    pub reply: Option<String>,
}

/// The name that a drafted rule is tried under.
pub const DRAFT_RULE_NAME: &str = "draft";
