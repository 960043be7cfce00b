//! Whole jobs, gathered from their tables.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use sentinelsandbox_connectors::intake::Origin;
use sentinelsandbox_engine::files::Analysis;
use sentinelsandbox_engine::{Judgement, RedactedAlert, Verdict};

use super::entities::{alert, delivery, job, note, raw_alert, verdict};
use super::{
    DeliveryRecord, JobState, Note, ROWS_PER_STATEMENT, Store, by_id, connectors, time_of,
};
use crate::support::error::UserError;
use crate::support::id::made_at;

#[derive(Clone)]
pub struct JobRecord {
    pub id: String,
    pub state: JobState,
    pub connector_id: String,
    pub connector: String,
    pub received_at: DateTime<Utc>,
    /// The job that this one replays.
    pub parent_id: Option<String>,
    /// Only a file's job has one.
    pub analysis: Option<Analysis>,
    /// It tries what a model proposed.
    pub is_proposal: bool,
    pub alert: RedactedAlert,
    pub origin: Origin,
    pub raw_available: bool,
    pub held: bool,
    pub decision: Option<(Judgement, DateTime<Utc>)>,
    /// The latest, if an analyst has overruled the verdict.
    pub overruling: Option<Note>,
    pub delivery: Option<DeliveryRecord>,
}

impl JobRecord {
    pub fn judgement(&self) -> Option<&Judgement> {
        self.decision.as_ref().map(|(judgement, _)| judgement)
    }

    /// Whether it runs a file, as opposed to only reading it.
    pub fn is_run(&self) -> bool {
        self.analysis == Some(Analysis::Dynamic)
    }

    pub fn standing_verdict(&self) -> Option<Verdict> {
        self.overruling
            .as_ref()
            .and_then(|note| note.verdict)
            .or(self.judgement().map(|judgement| judgement.verdict))
    }
}

impl Store {
    pub async fn job(&self, id: &str) -> Result<JobRecord> {
        Ok(self
            .jobs(&[id.to_owned()])
            .await?
            .pop()
            .ok_or(UserError::Missing("job"))?)
    }

    /// The jobs with these ids, in that order, as of one moment.
    pub async fn jobs(&self, ids: &[String]) -> Result<Vec<JobRecord>> {
        let snapshot = self.snapshot().await?;
        let names = connectors::names(&snapshot).await?;
        let mut records = Vec::new();
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let jobs = job::Entity::find().filter(job::Column::Id.is_in(ids));
            let jobs = by_id(jobs.all(&snapshot).await?, |job| &job.id);
            let alert_ids = Vec::from_iter(jobs.values().map(|job| job.alert_id.clone()));
            let alerts = alert::Entity::find().filter(alert::Column::Id.is_in(&alert_ids));
            let alerts = by_id(alerts.all(&snapshot).await?, |alert| &alert.id);
            let raws = raw_alert::Entity::find().filter(raw_alert::Column::Id.is_in(&alert_ids));
            let raws = raws
                .select_only()
                .column(raw_alert::Column::Id)
                .into_tuple::<String>();
            let raws = by_id(raws.all(&snapshot).await?, |id| id);
            let verdicts = verdict::Entity::find().filter(verdict::Column::Id.is_in(ids));
            let verdicts = by_id(verdicts.all(&snapshot).await?, |verdict| &verdict.id);
            let notes = note::Entity::find()
                .filter(note::Column::JobId.is_in(ids))
                .filter(note::Column::Verdict.is_not_null());
            let overrulings = by_id(
                notes.order_by_asc(note::Column::Id).all(&snapshot).await?,
                |note| &note.job_id,
            );
            let deliveries = delivery::Entity::find().filter(delivery::Column::Id.is_in(ids));
            let deliveries = by_id(deliveries.all(&snapshot).await?, |delivery| &delivery.id);

            for job in ids.iter().filter_map(|id| jobs.get(id)) {
                let alert = alerts
                    .get(&job.alert_id)
                    .context("a job has lost its alert")?;
                let decision = |row: &verdict::Model| {
                    anyhow::Ok((
                        serde_json::from_str(&row.judgement)?,
                        time_of(row.decided_at),
                    ))
                };
                records.push(JobRecord {
                    id: job.id.clone(),
                    state: job.state,
                    connector_id: job.connector_id.clone(),
                    connector: names
                        .get(&job.connector_id)
                        .unwrap_or(&job.connector_id)
                        .clone(),
                    received_at: made_at(&job.id),
                    parent_id: job.parent_id.clone(),
                    analysis: job.analysis.as_deref().map(Analysis::from_code),
                    is_proposal: job.proposal.is_some(),
                    alert: serde_json::from_str(&alert.redacted)?,
                    origin: serde_json::from_str(&alert.origin)?,
                    raw_available: raws.contains_key(&alert.id),
                    held: alert.held,
                    decision: verdicts.get(&job.id).map(decision).transpose()?,
                    overruling: overrulings.get(&job.id).map(Note::from),
                    delivery: deliveries.get(&job.id).map(DeliveryRecord::from),
                });
            }
        }
        snapshot.commit().await?;
        Ok(records)
    }

    pub async fn are_done(&self, ids: &[String]) -> Result<bool> {
        // Jobs finish roughly in order, so the last ones settle it soonest.
        for ids in ids.rchunks(ROWS_PER_STATEMENT) {
            let unfinished = job::Entity::find()
                .filter(job::Column::Id.is_in(ids))
                .filter(job::Column::State.ne(JobState::Done));
            if unfinished.one(&self.reader).await?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
