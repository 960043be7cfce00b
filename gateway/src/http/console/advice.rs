//! The part of a job's page that a model wrote.

use crate::domain::{Advice, JobId};
use crate::http::problem::HttpResult;
use crate::http::state::AppState;

/// What the model has written about a job, and whether it can be asked for more.
pub struct Advised {
    pub all: Vec<Advice>,
    pub is_on: bool,
    approved: Vec<String>,
}

impl Advised {
    /// Gathers a job's advice.
    pub async fn of(job_id: &JobId, app: &AppState) -> HttpResult<Self> {
        let approved = app
            .store
            .approved_rules()
            .await?
            .into_iter()
            .map(|rule| rule.name)
            .collect();
        Ok(Self {
            all: app.store.advice(job_id).await?,
            is_on: app.advisor.is_some(),
            approved,
        })
    }

    /// Whether a drafted rule is in use.
    pub fn is_approved(&self, advice: &Advice) -> bool {
        self.approved.contains(&advice.id.to_string())
    }
}
