//! How a list of jobs is narrowed, ordered and paged.

use sentinelsandbox_engine::{Priority, Verdict};
use serde::{Deserialize, Serialize};

use super::ids::{CampaignId, ReceiptId, SuppressionId};
use super::job::JobState;
use super::triage::Triage;
use crate::support::values::{DayOrMoment, Span};

/// What a filter gives as the owner of the jobs that have none.
pub const NO_OWNER: &str = "-";
const USUAL_PAGE: u64 = 50;
const LARGEST_PAGE: u64 = 500;

/// The order of a list of jobs.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Newest,
    /// Open jobs, then closed and suppressed ones, each by priority. Within a priority: reproduced
    /// and not blocked by the WAF; reproduced; undecided. Then the newest first.
    Urgent,
}

/// Which jobs to list.
/// Waiting jobs have no verdict yet, so they match only `state`, `connector`, `submission` and
/// `since`, in the newest order.
#[derive(Clone, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Words to find in an alert's id, source, host, path and rules, and in its verdict's reason and evidence.
    pub q: Option<String>,
    /// The verdict that stands, after any overruling.
    #[param(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    pub class: Option<String>,
    #[param(inline)]
    pub triage: Option<Triage>,
    /// The priority that stands: `none`, `low`, `medium`, `high` or `critical`.
    #[param(value_type = Option<String>)]
    pub priority: Option<Priority>,
    /// A user's name, or `-` for the jobs that have no owner.
    pub owner: Option<String>,
    /// The id of any rule that fired.
    pub rule: Option<String>,
    /// The response's status, as it was logged.
    pub status: Option<u16>,
    /// The first day or moment, by the request's own time.
    #[param(value_type = Option<String>)]
    pub from: Option<DayOrMoment>,
    /// The last day, or the moment that the period ends at.
    #[param(value_type = Option<String>)]
    pub to: Option<DayOrMoment>,
    /// The suppression that hides them.
    #[param(value_type = Option<String>)]
    pub suppression: Option<SuppressionId>,
    pub connector: Option<String>,
    #[param(value_type = Option<String>)]
    pub campaign: Option<CampaignId>,
    /// The id that a pasted alert or log was given.
    #[param(value_type = Option<String>)]
    pub submission: Option<ReceiptId>,
    #[param(inline)]
    pub state: Option<JobState>,
    /// How far back to look, such as `24h`.
    #[param(value_type = Option<String>)]
    pub since: Option<Span>,
    #[param(inline)]
    pub order: Option<Order>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 unless given, and at most 500.
    pub limit: Option<u64>,
}

impl JobFilter {
    /// Whether it asks for anything that only a finished job has.
    pub fn needs_verdict(&self) -> bool {
        self.triage.is_some() || self.splits_campaigns()
    }

    /// Whether it asks for anything that a campaign's jobs may differ in, their triage aside.
    pub fn splits_campaigns(&self) -> bool {
        self.q.is_some()
            || self.verdict.is_some()
            || self.class.is_some()
            || self.campaign.is_some()
            || self.priority.is_some()
            || self.owner.is_some()
            || self.rule.is_some()
            || self.status.is_some()
            || self.from.is_some()
            || self.to.is_some()
            || self.suppression.is_some()
    }

    /// How many rows one page holds.
    pub fn page_size(&self) -> u64 {
        self.limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
    }
}

/// One page of a list.
pub struct Page<T> {
    pub items: Vec<T>,
    /// What to send as `after` for the next page, if there is one.
    pub next: Option<String>,
}
