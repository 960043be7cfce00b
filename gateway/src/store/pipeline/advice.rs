//! What the model was asked and what it answered. The texts stay with the job; the audit trail gets
//! their hashes.

use std::time::Duration;

use anyhow::{Result, ensure};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait,
    QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use sentinelsandbox_engine::{Priority, Verdict, neutralise};

use super::queue::queue_child;
use crate::audit::{Actor, Event};
use crate::domain::{
    Advice, AdviceId, AdvicePurpose, JobId, JobRecord, ModelAnswer, ModelQuestion, Triage, Urgency,
};
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::advice::{Column, Entity, Model};
use crate::store::db::entities::{listing, raw_alert};
use crate::store::jobs::lookup::{find_job, find_raw};
use crate::support::digest::sha256;
use crate::support::error::UserError;
use crate::support::id::{aged, made_at, new_id};
use crate::support::name::Name;

impl From<Model> for Advice {
    fn from(row: Model) -> Self {
        Self {
            at: made_at(&row.id),
            id: row.id,
            purpose: row.purpose,
            model_written: true,
            model: row.model,
            outcome: row.outcome,
            text: row.text,
            follow_up: row.follow_up_id,
            prompt: row.prompt,
            reply: row
                .reply
                .and_then(|reply| serde_json::from_str(&reply).ok()),
        }
    }
}

impl Store {
    /// Every call to the model about a job, oldest first.
    pub async fn advice(&self, job_id: &JobId) -> Result<Vec<Advice>> {
        let rows = Entity::find()
            .filter(Column::JobId.eq(job_id))
            .order_by_asc(Column::Id)
            .all(&self.reader)
            .await?;
        Ok(rows.into_iter().map(Advice::from).collect())
    }

    /// How often all gateways together have called the model in the last hour.
    pub async fn calls_in_last_hour(&self) -> Result<u64> {
        calls_in_last_hour(&self.reader).await
    }

    /// The newest open alert within `period` that got no fixture, can still be replayed, and has not
    /// been asked about.
    pub async fn next_unadvised(&self, period: Duration) -> Result<Option<JobRecord>> {
        let this = || Expr::col((listing::Entity, listing::Column::Id));
        let asked = Entity::find()
            .filter(Expr::col((Entity, Column::JobId)).eq(this()))
            .filter(Column::Purpose.eq(AdvicePurpose::Investigation));
        // Only an alert's first job shares its raw row's id.
        let raw = raw_alert::Entity::find()
            .filter(Expr::col((raw_alert::Entity, raw_alert::Column::Id)).eq(this()));
        // The verdict implies these urgencies of an open job, which are named so that their index is used.
        let units = Verdict::NoApprovedFixture.urgency(None);
        let urgencies = [Priority::Low, Priority::Medium]
            .map(|priority| Urgency::all_with(Triage::Open, priority).start() + units);
        let next = listing::Entity::find()
            .select_only()
            .column(listing::Column::Id)
            .filter(listing::Column::Urgency.is_in(urgencies))
            .filter(listing::Column::Id.gte(aged(period)))
            .filter(listing::Column::Verdict.eq(Verdict::NoApprovedFixture.code()))
            .filter(Expr::exists(asked.into_query()).not())
            .filter(Expr::exists(raw.into_query()))
            .order_by_desc(listing::Column::Id);
        let id: Option<JobId> = next.into_tuple().one(&self.reader).await?;
        Ok(self.jobs(id.as_slice()).await?.pop())
    }

    /// Records a call before it is made, if the cap that all gateways share allows it, and returns
    /// its id.
    pub async fn note_question(
        &self,
        actor: &Actor,
        question: ModelQuestion<'_>,
        calls_per_hour: u32,
    ) -> Result<AdviceId> {
        let ModelQuestion {
            job_id,
            purpose,
            model,
            prompt,
        } = question;
        let change = self.change().await?;
        ensure!(
            calls_in_last_hour(&change.transaction).await? < calls_per_hour.into(),
            UserError::ModelCap(calls_per_hour)
        );
        let earlier = Entity::find()
            .filter(Column::JobId.eq(job_id))
            .filter(Column::Purpose.eq(AdvicePurpose::Investigation));
        let is_repeat = purpose == AdvicePurpose::Investigation
            && earlier.one(&change.transaction).await?.is_some();
        ensure!(
            !is_repeat,
            UserError::conflict("the model has been asked about this alert already")
        );
        let row = Model {
            id: new_id(),
            job_id: find_job(&change.transaction, job_id).await?.id,
            purpose,
            model: model.to_owned(),
            prompt: prompt.to_owned(),
            reply: None,
            outcome: None,
            text: None,
            follow_up_id: None,
        };
        let id = row
            .into_active_model()
            .insert(&change.transaction)
            .await?
            .id;
        let event = Event::ModelAsked {
            purpose: purpose.code(),
            model: Name::like(model),
            prompt_sha256: Name::like(sha256(prompt.as_bytes())),
        };
        change.commit(actor, [event.about(job_id)]).await?;
        Ok(id)
    }

    /// Stores what came of a call, and queues a job for any proposal in it.
    pub async fn note_answer(
        &self,
        id: &AdviceId,
        reply: Option<String>,
        answer: ModelAnswer,
    ) -> Result<Advice> {
        let change = self.change().await?;
        let asked = Entity::find_by_id(id.clone())
            .one(&change.transaction)
            .await?
            .ok_or(UserError::Missing("job"))?;
        let outcome = answer.outcome();
        let (text, follow_up_id) = match answer {
            ModelAnswer::Summary(text) | ModelAnswer::Failed(text) => {
                (Some(neutralise(&text)), None)
            }
            ModelAnswer::FollowUp(proposal) => (
                Some(proposal.clone()),
                follow_up(&change.transaction, &asked.job_id, proposal).await?,
            ),
            ModelAnswer::Malformed => (None, None),
        };
        let reply_sha256 = reply
            .as_ref()
            .map(|reply| Name::like(sha256(reply.as_bytes())));
        let record = Event::ModelAnswered {
            outcome,
            reply_sha256,
            job: follow_up_id.as_ref().map(Name::like),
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
            .update(&change.transaction)
            .await?;
        change.commit(&Actor::Gateway, [record]).await?;
        Ok(answered.into())
    }

    /// The call to the model that has this id, if there is one.
    pub async fn advice_by_id(&self, id: &AdviceId) -> Result<Option<Advice>> {
        let row = Entity::find_by_id(id.clone()).one(&self.reader).await?;
        Ok(row.map(Advice::from))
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
    transaction: &Transaction,
    parent_id: &JobId,
    proposal: String,
) -> Result<Option<JobId>> {
    let parent = find_job(transaction, parent_id).await?;
    if find_raw(transaction, &parent.alert_id).await.is_err() {
        return Ok(None);
    }
    let kind = parent.kind().follow_up(proposal);
    Ok(Some(queue_child(transaction, &parent, &kind).await?))
}
