//! Asks the model about a job, and records both question and answer.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use sentinelsandbox_engine::InvestigationSpec;
use serde_json::{Value, json};

use super::model::ChatModel;
use super::prompts::Prompt;
use crate::advisor::{prompts, rule};
use crate::audit::Actor;
use crate::domain::{Advice, AdvicePurpose, JobId, ModelAnswer, ModelQuestion};
use crate::settings::Settings;
use crate::store::Store;
use crate::support::error::UserError;
use crate::support::metrics::Metrics;

/// How far back alerts are asked about, so that switching the advisor on does not send it the
/// archive.
const RECENT: Duration = Duration::from_hours(24);

/// The model, with the cap on calls to it.
pub struct Advisor {
    model: ChatModel,
    calls_per_hour: u32,
    store: Store,
    metrics: Arc<Metrics>,
}

impl Advisor {
    /// The advisor, if an admin has switched it on.
    pub fn new(settings: &Settings, store: &Store, metrics: &Arc<Metrics>) -> Result<Option<Self>> {
        if !settings.ai_enabled {
            return Ok(None);
        }
        Ok(Some(Self {
            model: ChatModel::new(settings)?,
            calls_per_hour: settings.ai_calls_per_hour,
            store: store.clone(),
            metrics: Arc::clone(metrics),
        }))
    }

    /// Asks about each recent alert that has no fixture, the newest first, as far as the cap
    /// allows.
    pub async fn investigate(&self) -> Result<()> {
        while self.store.calls_in_last_hour().await? < self.calls_per_hour.into()
            && let Some(job) = self.store.next_unadvised(RECENT).await?
        {
            let read = |reply| {
                let spec = InvestigationSpec::from_json(reply).ok()?;
                Some(ModelAnswer::FollowUp(json!(spec).to_string()))
            };
            let prompt = prompts::investigation(&job.alert);
            match self
                .ask(
                    &Actor::Gateway,
                    &job.id,
                    AdvicePurpose::Investigation,
                    prompt,
                    read,
                )
                .await
            {
                // Another gateway asked about this alert first, or used up the hour's calls.
                Err(error) if error.is::<UserError>() => break,
                asked => asked?,
            };
        }
        Ok(())
    }

    /// Has the model draft a triage summary of a job that is done.
    pub async fn summarise(&self, actor: &Actor, job_id: &JobId) -> Result<Advice> {
        let job = self.store.job(job_id).await?;
        let judgement = job
            .judgement()
            .ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        let prompt = match self.store.file_report(job_id).await? {
            Some(report) => prompts::file_summary(&report),
            None => prompts::alert_summary(&job.alert, judgement),
        };
        let read = |reply: Value| {
            let text = reply["summary"].as_str()?.trim();
            let is_sound = (1..=prompts::LONGEST_SUMMARY).contains(&text.chars().count());
            is_sound.then(|| ModelAnswer::Summary(text.to_owned()))
        };
        self.ask(actor, job_id, AdvicePurpose::Summary, prompt, read)
            .await
    }

    /// Has the model draft a YARA rule for a file, and queues the rule's trial.
    pub async fn draft_rule(&self, actor: &Actor, job_id: &JobId) -> Result<Advice> {
        let has_file = self.store.job(job_id).await?.raw_available;
        let report = self.store.file_report(job_id).await?;
        let report = report.ok_or_else(|| {
            UserError::conflict("only a file that has been analysed can have a rule")
        })?;
        ensure!(
            has_file,
            UserError::conflict("the file has been purged, so a rule could not be tried on it")
        );
        let read = |reply| {
            rule::written(reply, report.sha256.as_deref().unwrap_or_default())
                .map(ModelAnswer::FollowUp)
        };
        self.ask(
            actor,
            job_id,
            AdvicePurpose::Rule,
            prompts::rule(&report),
            read,
        )
        .await
    }

    /// Makes one call. `read` turns the reply's JSON into an answer, unless it is malformed.
    async fn ask(
        &self,
        actor: &Actor,
        job_id: &JobId,
        purpose: AdvicePurpose,
        prompt: Prompt,
        read: impl FnOnce(Value) -> Option<ModelAnswer>,
    ) -> Result<Advice> {
        let request = self.model.request(&prompt);
        let question = ModelQuestion {
            job_id,
            purpose,
            model: &self.model.name,
            prompt: &request,
        };
        let id = self
            .store
            .note_question(actor, question, self.calls_per_hour)
            .await?;
        let started = std::time::Instant::now();
        let (reply, answer) = match self.model.complete(request).await {
            Ok(reply) => {
                let answer = serde_json::from_str(&reply)
                    .ok()
                    .and_then(read)
                    .unwrap_or(ModelAnswer::Malformed);
                (Some(reply), answer)
            }
            Err(reason) => {
                tracing::warn!(job = job_id.as_ref(), "the model gave no answer: {reason}");
                (None, ModelAnswer::Failed(reason.to_string()))
            }
        };
        self.metrics
            .model_seconds
            .observe(started.elapsed().as_secs_f64());
        self.metrics.model_calls.add(
            &[("purpose", purpose.code()), ("outcome", answer.outcome())],
            1,
        );
        self.store.note_answer(&id, reply, answer).await
    }
}
