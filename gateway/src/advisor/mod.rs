//! The model advisor, which proposes and never decides. It runs beside the workers and never in their way: its
//! proposals become ordinary jobs, and all else that it writes is only shown.

mod model;
mod prompts;
mod rule;

use std::time::Duration;

use anyhow::{Result, ensure};
use model::Model;
use prompts::Prompt;
use sentinelsandbox_engine::InvestigationSpec;
use serde_json::{Value, json};

use crate::audit::Actor;
use crate::settings::Settings;
use crate::store::{Advice, Answer, Purpose, Question, Store};
use crate::support::error::UserError;
use crate::support::metrics::Metrics;

/// How often it looks for alerts that have no fixture.
pub const PERIOD: Duration = Duration::from_secs(2);

pub struct Advisor {
    model: Model,
    calls_per_hour: u32,
    store: Store,
}

impl Advisor {
    /// `None` unless an admin has switched it on.
    pub fn new(settings: &Settings, store: &Store) -> Result<Option<Self>> {
        let model = settings
            .ai_enabled
            .then(|| Model::new(settings))
            .transpose()?;
        Ok(model.map(|model| Self {
            model,
            calls_per_hour: settings.ai_calls_per_hour,
            store: store.clone(),
        }))
    }

    /// Asks about each recent alert that has no fixture, the newest first, as far as the cap allows.
    pub async fn investigate(&self, metrics: &Metrics) -> Result<()> {
        while self.store.calls_in_last_hour().await? < self.calls_per_hour.into()
            && let Some(job) = self.store.next_unadvised().await?
        {
            let read = |reply| {
                Some(Answer::FollowUp(
                    json!(InvestigationSpec::from_json(reply).ok()?).to_string(),
                ))
            };
            let prompt = prompts::investigation(&job.alert);
            match self
                .ask(
                    &Actor::Gateway,
                    &job.id,
                    Purpose::Investigation,
                    prompt,
                    read,
                    metrics,
                )
                .await
            {
                // Another gateway took this alert, or the last call.
                Err(error) if error.is::<UserError>() => break,
                asked => asked?,
            };
        }
        Ok(())
    }

    pub async fn summarise(
        &self,
        actor: &Actor,
        job_id: &str,
        metrics: &Metrics,
    ) -> Result<Advice> {
        let job = self.store.job(job_id).await?;
        let judgement = job
            .judgement()
            .ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        let prompt = match self.store.file_report(job_id).await? {
            Some(report) => prompts::file_summary(&report),
            None => prompts::alert_summary(&job.alert, judgement),
        };
        let read = |reply: Value| {
            Some(Answer::Summary(
                reply["summary"]
                    .as_str()
                    .filter(|text| !text.trim().is_empty())?
                    .to_owned(),
            ))
        };
        self.ask(actor, job_id, Purpose::Summary, prompt, read, metrics)
            .await
    }

    pub async fn draft_rule(
        &self,
        actor: &Actor,
        job_id: &str,
        metrics: &Metrics,
    ) -> Result<Advice> {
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
            rule::written(reply, report.sha256.as_deref().unwrap_or_default()).map(Answer::FollowUp)
        };
        self.ask(
            actor,
            job_id,
            Purpose::Rule,
            prompts::rule(&report),
            read,
            metrics,
        )
        .await
    }

    async fn ask(
        &self,
        actor: &Actor,
        job_id: &str,
        purpose: Purpose,
        prompt: Prompt,
        read: impl FnOnce(Value) -> Option<Answer>,
        metrics: &Metrics,
    ) -> Result<Advice> {
        let request = self.model.request(&prompt);
        let question = Question {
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
                    .unwrap_or(Answer::Malformed);
                (Some(reply), answer)
            }
            Err(reason) => {
                tracing::warn!(job = job_id, "the model gave no answer: {reason}");
                (None, Answer::Failed(reason.to_string()))
            }
        };
        metrics
            .model_seconds
            .observe(started.elapsed().as_secs_f64());
        metrics.model_calls.add(
            &[("purpose", purpose.code()), ("outcome", answer.outcome())],
            1,
        );
        self.store.note_answer(&id, reply, answer).await
    }
}
