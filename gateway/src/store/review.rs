//! What an analyst does to a job. Each act is audited before it has its effect.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter,
};
use sentinelsandbox_engine::files::Analysis;
use sentinelsandbox_engine::{Alert, RedactedAlert, Verdict, neutralise};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::entities::{alert, job, listing, note, raw_alert};
use super::intake::queued_job;
use super::queue::grow_backlog;
use super::{AuditFilter, Store, campaigns, listings};
use crate::audit::{Actor, Event};
use crate::support::error::UserError;
use crate::support::id::{made_at, new_id};
use crate::support::name::Name;

const LONGEST_REASON: usize = 500;

#[derive(Clone, Serialize, ToSchema)]
pub struct Note {
    pub at: DateTime<Utc>,
    pub author: String,
    #[schema(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    pub reason: String,
}

impl From<&note::Model> for Note {
    fn from(row: &note::Model) -> Self {
        let verdict = Verdict::ALL
            .into_iter()
            .find(|verdict| row.verdict.as_deref() == Some(verdict.code()));
        Self {
            at: made_at(&row.id),
            author: row.author.clone(),
            verdict,
            reason: row.reason.clone(),
        }
    }
}

/// Something that happened to a job: its audit entry, with the reason that was given.
#[derive(Serialize, ToSchema)]
pub struct Moment {
    pub at: DateTime<Utc>,
    pub actor: String,
    pub action: String,
    pub detail: Value,
    pub reason: Option<String>,
}

impl Store {
    /// Queues the job's alert or file again, as a new job, and returns that one's id.
    pub async fn replay(&self, actor: &Actor, id: &str) -> Result<String> {
        self.queue_again(actor, id, None).await
    }

    /// Queues a run of the job's file, and returns the new job's id.
    pub async fn run_file(&self, actor: &Actor, id: &str) -> Result<String> {
        self.queue_again(actor, id, Some(Analysis::Dynamic)).await
    }

    async fn queue_again(
        &self,
        actor: &Actor,
        id: &str,
        wanted: Option<Analysis>,
    ) -> Result<String> {
        let change = self.change().await?;
        let parent = find(&*change, id).await?;
        raw_of(&*change, &parent).await?;
        let analysis = parent
            .analysis
            .as_deref()
            .map(|code| wanted.unwrap_or(Analysis::from_code(code)));
        let replay_id = new_id();
        let replay = queued_job(
            replay_id.clone(),
            &parent.alert_id,
            &parent.connector_id,
            &replay_id,
        );
        let replay = job::Model {
            parent_id: Some(parent.id),
            analysis: analysis.map(|analysis| analysis.code().to_owned()),
            ..replay
        };
        job::Entity::insert(replay.into_active_model())
            .exec_without_returning(&*change)
            .await?;
        grow_backlog(&change, &parent.connector_id, analysis.is_none().into()).await?;
        let job = Name::like(&replay_id);
        let event = if analysis == Some(Analysis::Dynamic) {
            Event::RunRequested { job }
        } else {
            Event::ReplayRequested { job }
        };
        change.commit(actor, [event.about(id)]).await?;
        Ok(replay_id)
    }

    pub async fn view_raw(&self, actor: &Actor, id: &str, reason: &str) -> Result<Alert> {
        let change = self.change().await?;
        let job = find(&*change, id).await?;
        ensure!(
            job.analysis.is_none(),
            UserError::conflict("this job is a file's; download its `input` artifact")
        );
        let alert = self.open_raw(&raw_of(&*change, &job).await?)?;
        let note = add_note(&change, actor, id, None, reason).await?;
        change
            .commit(actor, [Event::RawViewed { note }.about(id)])
            .await?;
        Ok(alert)
    }

    /// The engine's verdict stays as it is. Lists and tuning follow the analyst's.
    pub async fn overrule(
        &self,
        actor: &Actor,
        id: &str,
        verdict: Verdict,
        reason: &str,
    ) -> Result<()> {
        let change = self.change().await?;
        let job = find(&*change, id).await?;
        let choices = match job.analysis {
            None => [
                Verdict::Reproduced,
                Verdict::NotReproduced,
                Verdict::Inconclusive,
            ],
            Some(_) => [
                Verdict::FileFindings,
                Verdict::FileNoFindings,
                Verdict::Inconclusive,
            ],
        };
        let refusal = || {
            UserError::invalid(format!(
                "`verdict` must be one of: {}",
                choices.map(Verdict::code).join(", ")
            ))
        };
        ensure!(choices.contains(&verdict), refusal());
        let alert = alert::Entity::find_by_id(job.alert_id)
            .one(&*change)
            .await?;
        let alert: RedactedAlert =
            serde_json::from_str(&alert.ok_or(UserError::Missing("job"))?.redacted)?;
        let listed = listing::Entity::find_by_id(id).one(&*change).await?;
        let listed = listed.ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        listing::Entity::update_many()
            .col_expr(listing::Column::Verdict, Expr::value(verdict.code()))
            .col_expr(
                listing::Column::Urgency,
                Expr::value(listings::urgency(verdict, alert.blocked)),
            )
            .filter(listing::Column::Id.eq(id))
            .exec(&*change)
            .await?;
        campaigns::recount(&change, &listed, verdict).await?;
        let note = add_note(&change, actor, id, Some(verdict), reason).await?;
        change
            .commit(actor, [Event::Overruled { verdict, note }.about(id)])
            .await
    }

    /// Keeps the job's alert, raw and redacted, and all its jobs from every sweep; or lets them go again.
    pub async fn hold(&self, actor: &Actor, id: &str, held: bool) -> Result<()> {
        let change = self.change().await?;
        let alert_id = find(&*change, id).await?.alert_id;
        let hold = alert::Entity::update_many().col_expr(alert::Column::Held, Expr::value(held));
        hold.filter(alert::Column::Id.eq(alert_id))
            .exec(&*change)
            .await?;
        change
            .commit(actor, [Event::HoldChanged { held }.about(id)])
            .await
    }

    /// Its latest moments, oldest first.
    pub async fn timeline(&self, id: &str) -> Result<Vec<Moment>> {
        let about = AuditFilter {
            subject: Some(id.to_owned()),
            ..AuditFilter::default()
        };
        let (entries, _) = self.audit_page(&about).await?;
        let notes = note::Entity::find()
            .filter(note::Column::JobId.eq(id))
            .all(&self.reader)
            .await?;
        let mut reasons: HashMap<_, _> = notes
            .into_iter()
            .map(|note| (note.id, note.reason))
            .collect();
        let moments = entries.into_iter().rev().map(|entry| Moment {
            reason: entry.detail["note"]
                .as_str()
                .and_then(|note| reasons.remove(note)),
            at: entry.at,
            actor: entry.actor,
            action: entry.action,
            detail: entry.detail,
        });
        Ok(moments.collect())
    }
}

pub(super) async fn find(database: &impl ConnectionTrait, id: &str) -> Result<job::Model> {
    Ok(job::Entity::find_by_id(id)
        .one(database)
        .await?
        .ok_or(UserError::Missing("job"))?)
}

pub(super) async fn raw_of(
    database: &impl ConnectionTrait,
    job: &job::Model,
) -> Result<raw_alert::Model> {
    let raw = raw_alert::Entity::find_by_id(&job.alert_id)
        .one(database)
        .await?;
    Ok(raw.ok_or_else(|| {
        UserError::conflict("the raw alert or file is past its retention and has been purged")
    })?)
}

pub(super) async fn add_note(
    transaction: &DatabaseTransaction,
    actor: &Actor,
    job_id: &str,
    verdict: Option<Verdict>,
    reason: &str,
) -> Result<Name> {
    ensure!(
        (1..=LONGEST_REASON).contains(&reason.trim().chars().count()),
        UserError::invalid(format!(
            "give a reason, of up to {LONGEST_REASON} characters"
        ))
    );
    let (id, verdict) = (new_id(), verdict.map(|verdict| verdict.code().to_owned()));
    let (author, reason) = (actor.to_string(), neutralise(reason.trim()));
    let row = note::Model {
        id: id.clone(),
        job_id: job_id.to_owned(),
        author,
        verdict,
        reason,
    };
    note::Entity::insert(row.into_active_model())
        .exec_without_returning(transaction)
        .await?;
    Ok(Name::like(&id))
}
