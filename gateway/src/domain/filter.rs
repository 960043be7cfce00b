//! How a list of jobs is narrowed, ordered and paged.

use sentinelsandbox_engine::Verdict;
use serde::{Deserialize, Serialize};

use super::ids::{CampaignId, ReceiptId};
use super::job::JobState;
use crate::support::values::Span;

const USUAL_PAGE: u64 = 50;
const LARGEST_PAGE: u64 = 500;

/// The order of a list of jobs.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Newest,
    /// Worked on a twin; reproduced and not blocked by the WAF; reproduced; undecided; cleared.
    /// Within each, the newest first.
    Urgent,
}

/// Which jobs to list.
/// Waiting jobs have no verdict yet, so they match only `state`, `connector`, `submission` and
/// `since`, in the newest order.
#[derive(Clone, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Words to find in an alert's id, source, host, path and rule, and in its verdict's reason and evidence.
    pub q: Option<String>,
    /// The verdict that stands, after any overruling.
    #[param(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    pub class: Option<String>,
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
        self.q.is_some()
            || self.verdict.is_some()
            || self.class.is_some()
            || self.campaign.is_some()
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
