//! Whole jobs, gathered from their tables.

use anyhow::{Context, Result};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use sentinelsandbox_engine::Judgement;

use super::lookup::find_job;
use crate::domain::{
    AlertId, DeliveryRecord, DeliveryState, JobId, JobRecord, JobState, Note, SignedVerdict,
};
use crate::store::config::connectors::connector_names;
use crate::store::db::connection::Store;
use crate::store::db::entities::{alert, delivery, job, note, raw_alert, twin_replay, verdict};
use crate::store::db::rows::{ROWS_PER_STATEMENT, by_key};
use crate::store::db::time::time_of;
use crate::support::error::UserError;
use crate::support::id::made_at;

impl Store {
    /// One job, which must exist.
    pub async fn job(&self, id: &JobId) -> Result<JobRecord> {
        let mut found = self.jobs(std::slice::from_ref(id)).await?;
        Ok(found.pop().ok_or(UserError::Missing("job"))?)
    }

    /// The jobs with these ids, in that order, as of one moment. An id that has no job is passed
    /// over.
    pub async fn jobs(&self, ids: &[JobId]) -> Result<Vec<JobRecord>> {
        let snapshot = self.snapshot().await?;
        let names = connector_names(&snapshot).await?;
        let mut records = Vec::new();
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let jobs = job::Entity::find().filter(job::Column::Id.is_in(ids));
            let jobs = by_key(jobs.all(&snapshot).await?, |job| &job.id);
            let alert_ids: Vec<_> = jobs.values().map(|job| job.alert_id.clone()).collect();
            let alerts = alert::Entity::find().filter(alert::Column::Id.is_in(&alert_ids));
            let alerts = by_key(alerts.all(&snapshot).await?, |alert| &alert.id);
            let raws = raw_alert::Entity::find().filter(raw_alert::Column::Id.is_in(&alert_ids));
            let raws = raws
                .select_only()
                .column(raw_alert::Column::Id)
                .into_tuple::<AlertId>();
            let raws = by_key(raws.all(&snapshot).await?, |id| id);
            let replays = twin_replay::Entity::find().filter(twin_replay::Column::Id.is_in(ids));
            let replays = by_key(replays.all(&snapshot).await?, |replay| &replay.id);
            let twin_job_ids = replays.values().map(|replay| &replay.twin_job_id);
            let verdicts = verdict::Entity::find()
                .filter(verdict::Column::Id.is_in(ids.iter().chain(twin_job_ids)));
            let verdicts = by_key(verdicts.all(&snapshot).await?, |verdict| &verdict.id);
            let notes = note::Entity::find()
                .filter(note::Column::JobId.is_in(ids))
                .filter(note::Column::Verdict.is_not_null());
            let overrulings = by_key(
                notes.order_by_asc(note::Column::Id).all(&snapshot).await?,
                |note| &note.job_id,
            );
            let deliveries = delivery::Entity::find().filter(delivery::Column::Id.is_in(ids));
            let deliveries = by_key(deliveries.all(&snapshot).await?, |delivery| &delivery.id);

            for job in ids.iter().filter_map(|id| jobs.get(id)) {
                let alert = alerts
                    .get(&job.alert_id)
                    .context("a job has lost its alert")?;
                let twin_job_id = replays
                    .get(&job.id)
                    .map(|replay| replay.twin_job_id.clone());
                let twin_row = twin_job_id.as_ref().and_then(|id| verdicts.get(id));
                let decision = match verdicts.get(&job.id) {
                    Some(row) => Some((judgement_in(row, twin_row)?, time_of(row.decided_at))),
                    None => None,
                };
                // What an analyst pasted has no connector, and its id serves as the name.
                let connector = match names.get(&job.connector_id) {
                    Some(name) => name.clone(),
                    None => job.connector_id.to_string(),
                };
                records.push(JobRecord {
                    id: job.id.clone(),
                    state: job.state,
                    connector_id: job.connector_id.clone(),
                    connector,
                    received_at: made_at(&job.id),
                    parent_id: job.parent_id.clone(),
                    kind: job.kind(),
                    alert: serde_json::from_str(&alert.redacted)?,
                    origin: serde_json::from_str(&alert.origin)?,
                    raw_available: raws.contains_key(&alert.id),
                    held: alert.held,
                    decision,
                    twin_job_id,
                    overruling: overrulings.get(&job.id).map(Note::from),
                    delivery: deliveries.get(&job.id).map(DeliveryRecord::from),
                });
            }
        }
        snapshot.commit().await?;
        Ok(records)
    }

    /// A job's verdict as it was signed.
    pub async fn signed_verdict(&self, id: &JobId) -> Result<SignedVerdict> {
        find_job(&self.reader, id).await?;
        let row = verdict::Entity::find_by_id(id.clone())
            .one(&self.reader)
            .await?;
        let row = row.ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        let (Some(statement), Some(signature)) = (row.statement, row.signature) else {
            return Err(UserError::Missing("evidence").into());
        };
        Ok(SignedVerdict {
            judgement: row.judgement,
            decided_at: time_of(row.decided_at),
            statement,
            signature,
        })
    }

    /// Whether none of these jobs still waits or runs.
    pub async fn are_done(&self, ids: &[JobId]) -> Result<bool> {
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

/// A stored judgement, with the answer that its twin's job has stored, if there is one.
fn judgement_in(row: &verdict::Model, twin_row: Option<&verdict::Model>) -> Result<Judgement> {
    let mut judgement: Judgement = serde_json::from_str(&row.judgement)?;
    if let Some(twin_row) = twin_row {
        judgement.twin = serde_json::from_str::<Judgement>(&twin_row.judgement)?.twin;
    }
    Ok(judgement)
}

impl From<&delivery::Model> for DeliveryRecord {
    fn from(row: &delivery::Model) -> Self {
        let next_attempt_at = match row.state {
            DeliveryState::Pending => Some(time_of(row.due_at)),
            DeliveryState::Delivered | DeliveryState::Dead => None,
        };
        Self {
            job_id: row.id.clone(),
            state: row.state,
            attempts: row.attempts.unsigned_abs(),
            next_attempt_at,
            delivered_at: row.delivered_at.map(time_of),
            last_error: row.last_error.clone(),
        }
    }
}
