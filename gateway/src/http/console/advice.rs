//! The part of a job's page that a model wrote.

use crate::http::Answer;
use crate::http::state::AppState;
use crate::store::Advice;

pub struct Advised {
    pub all: Vec<Advice>,
    pub is_on: bool,
    approved: Vec<String>,
}

impl Advised {
    pub async fn of(job_id: &str, gateway: &AppState) -> Answer<Self> {
        let approved = gateway
            .store
            .approved_rules()
            .await?
            .into_iter()
            .map(|rule| rule.name)
            .collect();
        Ok(Self {
            all: gateway.store.advice(job_id).await?,
            is_on: gateway.advisor.is_some(),
            approved,
        })
    }

    pub fn is_approved(&self, advice: &Advice) -> bool {
        self.approved.contains(&advice.id)
    }
}
