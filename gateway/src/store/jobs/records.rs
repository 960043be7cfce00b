//! Whole jobs, gathered from their tables.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use sentinelsandbox_engine::Judgement;

use super::lookup::find_job;
use crate::domain::{
    AlertId, DeliveryRecord, DeliveryState, JobId, JobRecord, JobState, Note, SignedVerdict,
    Urgency,
};
use crate::store::config::connectors::connector_names;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::{
    alert, delivery, job, listing, note, raw_alert, twin_replay, verdict,
};
use crate::store::db::error::Damaged;
use crate::store::db::phrases::restore;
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
        let records = read_each_job(&snapshot, ids).await?;
        snapshot.commit().await?;
        Ok(records.into_iter().collect::<Result<_, _>>()?)
    }

    /// The same for a list, which also passes over a job that is damaged.
    pub async fn readable_jobs(&self, ids: &[JobId]) -> Result<Vec<JobRecord>> {
        let snapshot = self.snapshot().await?;
        let records = read_readable_jobs(&snapshot, ids).await?;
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
            judgement: restore(&row.judgement),
            decided_at: time_of(row.decided_at),
            statement: restore(&statement),
            signature,
        })
    }

    /// Those of these jobs that have been replayed or followed up, with a verdict that analysts see.
    pub async fn followed_up(&self, ids: &[JobId]) -> Result<HashSet<JobId>> {
        let its_listing = listing::Entity::find().filter(
            Expr::col((listing::Entity, listing::Column::Id))
                .equals((job::Entity, job::Column::Id)),
        );
        let alert_ids = job::Entity::find()
            .select_only()
            .column(job::Column::AlertId)
            .filter(job::Column::Id.is_in(ids));
        // Jobs are indexed by their alert, and not by their parent.
        let parents = job::Entity::find()
            .select_only()
            .column(job::Column::ParentId)
            .filter(job::Column::AlertId.in_subquery(alert_ids.into_query()))
            .filter(job::Column::ParentId.is_not_null())
            .filter(Expr::exists(its_listing.into_query()));
        let parents: Vec<JobId> = parents.into_tuple().all(&self.reader).await?;
        Ok(HashSet::from_iter(parents))
    }

    /// Those of these jobs that still wait or run.
    pub async fn unfinished(&self, ids: &[JobId]) -> Result<HashSet<JobId>> {
        let mut unfinished = HashSet::new();
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let jobs = job::Entity::find()
                .select_only()
                .column(job::Column::Id)
                .filter(job::Column::Id.is_in(ids))
                .filter(job::Column::State.ne(JobState::Done));
            unfinished.extend(jobs.into_tuple::<JobId>().all(&self.reader).await?);
        }
        Ok(unfinished)
    }
}

/// The jobs with these ids, in that order, as a transaction sees them. Damaged ones are left out.
pub async fn read_readable_jobs(database: &Transaction, ids: &[JobId]) -> Result<Vec<JobRecord>> {
    let records = read_each_job(database, ids).await?;
    Ok(records.into_iter().flatten().collect())
}

/// The same, with an error in the place of each job that is damaged.
pub async fn read_each_job(
    database: &Transaction,
    ids: &[JobId],
) -> Result<Vec<Result<JobRecord, Damaged>>> {
    let names = connector_names(database).await?;
    let mut records = Vec::new();
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        let jobs = job::Entity::find().filter(job::Column::Id.is_in(ids));
        let jobs = by_key(jobs.all(database).await?, |job| &job.id);
        let alert_ids: Vec<_> = jobs.values().map(|job| job.alert_id.clone()).collect();
        let alerts = alert::Entity::find().filter(alert::Column::Id.is_in(&alert_ids));
        let alerts = by_key(alerts.all(database).await?, |alert| &alert.id);
        let raws = raw_alert::Entity::find().filter(raw_alert::Column::Id.is_in(&alert_ids));
        let raws = raws
            .select_only()
            .column(raw_alert::Column::Id)
            .into_tuple::<AlertId>();
        let raws = by_key(raws.all(database).await?, |id| id);
        let replays = twin_replay::Entity::find().filter(twin_replay::Column::Id.is_in(ids));
        let replays = by_key(replays.all(database).await?, |replay| &replay.id);
        let twin_job_ids = replays.values().map(|replay| &replay.twin_job_id);
        let verdicts = verdict::Entity::find()
            .filter(verdict::Column::Id.is_in(ids.iter().chain(twin_job_ids)));
        let verdicts = by_key(verdicts.all(database).await?, |verdict| &verdict.id);
        let notes = note::Entity::find()
            .filter(note::Column::JobId.is_in(ids))
            .filter(note::Column::Verdict.is_not_null());
        let overrulings = by_key(
            notes.order_by_asc(note::Column::Id).all(database).await?,
            |note| &note.job_id,
        );
        let listings = listing::Entity::find().filter(listing::Column::Id.is_in(ids));
        let listings = by_key(listings.all(database).await?, |listing| &listing.id);
        let rows = delivery::Entity::find().filter(delivery::Column::JobId.is_in(ids));
        let mut deliveries = HashMap::<_, Vec<_>>::new();
        for row in rows
            .order_by_asc(delivery::Column::Id)
            .all(database)
            .await?
        {
            let of_job = deliveries.entry(row.job_id.clone()).or_default();
            of_job.push(DeliveryRecord::from(&row));
        }

        let mut record_of = |job: &job::Model| -> Result<JobRecord> {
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
            let listing = listings.get(&job.id);
            Ok(JobRecord {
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
                deliveries: deliveries.remove(&job.id).unwrap_or_default(),
                triage: listing.map(|it| Urgency(it.urgency).triage()),
                owner: listing.and_then(|it| it.owner.clone()),
                suppressed_by: listing.and_then(|it| it.suppression_id.clone()),
            })
        };
        for job in ids.iter().filter_map(|id| jobs.get(id)) {
            records.push(record_of(job).map_err(|_| Damaged(format!("the job {}", job.id))));
        }
    }
    Ok(records)
}

/// A stored judgement, with the answer that its twin's job has stored, if there is one.
fn judgement_in(row: &verdict::Model, twin_row: Option<&verdict::Model>) -> Result<Judgement> {
    let mut judgement: Judgement = serde_json::from_str(&restore(&row.judgement))?;
    if let Some(twin_row) = twin_row {
        judgement.twin = serde_json::from_str::<Judgement>(&restore(&twin_row.judgement))?.twin;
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
            job_id: row.job_id.clone(),
            destination: row.destination.clone(),
            state: row.state,
            attempts: row.attempts.unsigned_abs(),
            next_attempt_at,
            delivered_at: row.delivered_at.map(time_of),
            last_error: row.last_error.clone(),
        }
    }
}
