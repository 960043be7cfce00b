//! What the model was asked and what it answered. The texts stay with the job; the audit trail gets their hashes.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, DatabaseTransaction, EntityTrait,
    IntoActiveModel, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use sentinelsandbox_engine::files::{Concern, Obstacle};
use sentinelsandbox_engine::{Verdict, neutralise};
use serde::Serialize;

use super::entities::advice::{Column, Entity, Model};
use super::entities::{job, listing, raw_alert};
use super::intake::queued_job;
use super::listings::urgency;
use super::queue::grow_backlog;
use super::review::{find, raw_of};
use super::{JobRecord, Purpose, Store};
use crate::audit::{Actor, Event};
use crate::evidence::sha256;
use crate::support::error::UserError;
use crate::support::id::{aged, made_at, new_id};
use crate::support::name::Name;

/// The name that a drafted rule is tried under.
pub const DRAFT: &str = "draft";
/// Older alerts are not asked about, so that switching the advisor on does not send it the archive.
const RECENT: Duration = Duration::from_hours(24);

pub struct Question<'a> {
    pub job_id: &'a str,
    pub purpose: Purpose,
    pub model: &'a str,
    pub prompt: &'a str,
}

pub enum Answer {
    Summary(String),
    /// An `InvestigationSpec` for an alert or a rule for a file, to be tried in a job of its own.
    FollowUp(String),
    Malformed,
    Failed(String),
}

impl Answer {
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Summary(_) | Self::FollowUp(_) => "answered",
            Self::Malformed => "malformed",
            Self::Failed(_) => "failed",
        }
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Advice {
    pub id: String,
    pub at: DateTime<Utc>,
    pub purpose: Purpose,
    /// Always true: no person has checked `text` or `reply`.
    pub model_written: bool,
    pub model: String,
    /// `answered`, `malformed` or `failed`; null while the model is being asked.
    pub outcome: Option<String>,
    pub text: Option<String>,
    /// The job that tries the proposal or the rule.
    pub follow_up: Option<String>,
    pub prompt: String,
    pub reply: Option<String>,
}

impl From<Model> for Advice {
    fn from(
        Model {
            id,
            purpose,
            model,
            prompt,
            reply,
            outcome,
            text,
            follow_up_id,
            ..
        }: Model,
    ) -> Self {
        let reply = reply.and_then(|reply| serde_json::from_str(&reply).ok());
        Self {
            at: made_at(&id),
            id,
            purpose,
            model_written: true,
            model,
            outcome,
            text,
            follow_up: follow_up_id,
            prompt,
            reply,
        }
    }
}

impl Store {
    pub async fn advice(&self, job_id: &str) -> Result<Vec<Advice>> {
        let rows = Entity::find()
            .filter(Column::JobId.eq(job_id))
            .order_by_asc(Column::Id)
            .all(&self.reader)
            .await?;
        Ok(rows.into_iter().map(Advice::from).collect())
    }

    pub async fn calls_in_last_hour(&self) -> Result<u64> {
        calls_in_last_hour(&self.reader).await
    }

    /// The newest alert that got no fixture, can still be replayed, and has not been asked about.
    pub async fn next_unadvised(&self) -> Result<Option<JobRecord>> {
        let this = || Expr::col((listing::Entity, listing::Column::Id));
        let asked = Entity::find()
            .filter(Expr::col((Entity, Column::JobId)).eq(this()))
            .filter(Column::Purpose.eq(Purpose::Investigation));
        // Only an alert's first job shares its raw row's id.
        let raw = raw_alert::Entity::find()
            .filter(Expr::col((raw_alert::Entity, raw_alert::Column::Id)).eq(this()));
        let next = listing::Entity::find()
            .select_only()
            .column(listing::Column::Id)
            .filter(listing::Column::Urgency.eq(urgency(Verdict::NoApprovedFixture, None)))
            .filter(listing::Column::Id.gte(aged(RECENT)))
            .filter(listing::Column::Verdict.eq(Verdict::NoApprovedFixture.code()))
            .filter(Expr::exists(asked.into_query()).not())
            .filter(Expr::exists(raw.into_query()))
            .order_by_desc(listing::Column::Id);
        Ok(self
            .jobs(
                next.into_tuple::<String>()
                    .one(&self.reader)
                    .await?
                    .as_slice(),
            )
            .await?
            .pop())
    }

    /// Records a call before it is made, if the cap that all gateways share allows it, and returns its id.
    pub async fn note_question(
        &self,
        actor: &Actor,
        question: Question<'_>,
        calls_per_hour: u32,
    ) -> Result<String> {
        let Question {
            job_id,
            purpose,
            model,
            prompt,
        } = question;
        let change = self.change().await?;
        ensure!(
            calls_in_last_hour(&*change).await? < calls_per_hour.into(),
            UserError::ModelCap(calls_per_hour)
        );
        let earlier = Entity::find()
            .filter(Column::JobId.eq(job_id))
            .filter(Column::Purpose.eq(Purpose::Investigation));
        let is_repeat = purpose == Purpose::Investigation && earlier.one(&*change).await?.is_some();
        ensure!(
            !is_repeat,
            UserError::conflict("the model has been asked about this alert already")
        );
        let row = Model {
            id: new_id(),
            job_id: find(&*change, job_id).await?.id,
            purpose,
            model: model.to_owned(),
            prompt: prompt.to_owned(),
            reply: None,
            outcome: None,
            text: None,
            follow_up_id: None,
        };
        let id = row.into_active_model().insert(&*change).await?.id;
        let (model, prompt) = (Name::like(model), Name::like(&sha256(prompt.as_bytes())));
        change
            .commit(
                actor,
                [Event::ModelAsked {
                    purpose: purpose.code(),
                    model,
                    prompt_sha256: prompt,
                }
                .about(job_id)],
            )
            .await?;
        Ok(id)
    }

    pub async fn note_answer(
        &self,
        id: &str,
        reply: Option<String>,
        answer: Answer,
    ) -> Result<Advice> {
        let change = self.change().await?;
        let asked = Entity::find_by_id(id)
            .one(&*change)
            .await?
            .ok_or(UserError::Missing("job"))?;
        let outcome = answer.outcome();
        let (text, follow_up_id) = match answer {
            Answer::Summary(text) | Answer::Failed(text) => (Some(neutralise(&text)), None),
            Answer::FollowUp(proposal) => (
                Some(proposal.clone()),
                follow_up(&change, &asked.job_id, proposal).await?,
            ),
            Answer::Malformed => (None, None),
        };
        let reply_sha256 = reply
            .as_ref()
            .map(|reply| Name::like(&sha256(reply.as_bytes())));
        let record = Event::ModelAnswered {
            outcome,
            reply_sha256,
            job: follow_up_id.as_deref().map(Name::like),
        }
        .about(&asked.job_id);
        let reply = reply.as_ref().map(serde_json::to_string).transpose()?;
        let answered = Model {
            reply,
            outcome: Some(outcome.to_owned()),
            text,
            follow_up_id,
            ..asked
        };
        let answered = answered
            .into_active_model()
            .reset_all()
            .update(&*change)
            .await?;
        change.commit(&Actor::Gateway, [record]).await?;
        Ok(answered.into())
    }

    /// Puts a drafted rule to use, once a sandbox has compiled it and it has matched the file that it was written for.
    pub async fn approve_rule(&self, actor: &Actor, advice_id: &str) -> Result<()> {
        let draft = Entity::find_by_id(advice_id)
            .filter(Column::Purpose.eq(Purpose::Rule))
            .one(&self.reader)
            .await?;
        let Some(Model {
            text: Some(shown),
            follow_up_id: Some(trial_id),
            ..
        }) = draft
        else {
            return Err(UserError::Missing("drafted rule").into());
        };
        let report = self
            .file_report(&trial_id)
            .await?
            .ok_or_else(|| UserError::conflict("the rule is still being tried; wait a moment"))?;
        let is_broken = report
            .gaps
            .iter()
            .any(|gap| gap.code == Obstacle::InvalidRules);
        ensure!(!is_broken, UserError::conflict("the rule does not compile"));
        let matched = report.findings.iter().any(|found| {
            found.code == Concern::RuleMatch && found.detail.starts_with(&format!("{DRAFT}/"))
        });
        ensure!(
            matched,
            UserError::conflict("the rule does not match the file that it was written for")
        );
        let tried = find(&self.reader, &trial_id)
            .await?
            .proposal
            .filter(|tried| *tried == shown);
        self.save_rule(
            actor,
            advice_id,
            &tried.context("the rule that was tried is not the one shown")?,
        )
        .await
    }
}

async fn calls_in_last_hour(database: &impl ConnectionTrait) -> Result<u64> {
    Ok(Entity::find()
        .filter(Column::Id.gte(aged(Duration::from_hours(1))))
        .count(database)
        .await?)
}

/// Queues a job that tries a proposal, unless the raw input has been purged meanwhile.
async fn follow_up(
    transaction: &DatabaseTransaction,
    parent_id: &str,
    proposal: String,
) -> Result<Option<String>> {
    let (parent, id) = (find(transaction, parent_id).await?, new_id());
    if raw_of(transaction, &parent).await.is_err() {
        return Ok(None);
    }
    // Whatever its parent did, a rule's trial does not run the file.
    let analysis = parent.analysis.map(|_| {
        sentinelsandbox_engine::files::Analysis::Static
            .code()
            .to_owned()
    });
    grow_backlog(transaction, &parent.connector_id, analysis.is_none().into()).await?;
    let job = queued_job(id.clone(), &parent.alert_id, &parent.connector_id, &id);
    let job = job::Model {
        parent_id: Some(parent.id),
        proposal: Some(proposal),
        analysis,
        ..job
    };
    job::Entity::insert(job.into_active_model())
        .exec_without_returning(transaction)
        .await?;
    Ok(Some(id))
}
