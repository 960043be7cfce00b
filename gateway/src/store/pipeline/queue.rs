//! The job queue. A worker holds its jobs on a short lease, so a dead worker's jobs are taken up
//! within seconds.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use sea_orm::sea_query::{Expr, ExprTrait, LockBehavior, LockType};
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Select, UpdateMany,
};
use sentinelsandbox_engine::Alert;
use sentinelsandbox_engine::files::Sample;

use crate::domain::{AlertId, ConnectorId, JobId, JobKind, JobState, Queue, WorkerId};
use crate::store::db::connection::{Store, begin};
use crate::store::db::entities::job::{Column, Entity, Model};
use crate::store::db::entities::{job, lane, raw_alert};
use crate::store::db::rows::by_key;
use crate::store::db::time::{after, now};
use crate::store::files::accept::queued_file_jobs;

const LEASE: Duration = Duration::from_secs(5);
/// How many workers may vanish with a job before it is suspected of killing them.
const SUSPECT_AFTER: i32 = 3;
/// The size of alerts at which a claim stops, which bounds a worker's memory.
const BYTES_PER_CLAIM: i64 = 4 << 20;

/// A job that a worker holds.
#[derive(Clone)]
pub struct ClaimedJob {
    pub(super) row: Model,
}

impl ClaimedJob {
    /// The job's id.
    pub fn id(&self) -> &JobId {
        &self.row.id
    }

    /// What the job does.
    pub fn kind(&self) -> JobKind {
        self.row.kind()
    }

    /// The id of its alert or file.
    pub fn alert_id(&self) -> &AlertId {
        &self.row.alert_id
    }

    /// The connector that it came through.
    pub fn connector_id(&self) -> &ConnectorId {
        &self.row.connector_id
    }

    /// How many tries at it have failed.
    pub fn failures(&self) -> u32 {
        self.row.failures.unsigned_abs()
    }

    /// How often a worker has vanished while holding it.
    pub fn interruptions(&self) -> u32 {
        self.row.interruptions.unsigned_abs()
    }
}

/// A job that a worker holds, with its alert or file.
pub struct Claimed<Input> {
    pub job: ClaimedJob,
    /// The raw input, or why it could not be opened.
    pub input: Result<Input>,
}

impl Store {
    /// Each connector that has unfinished jobs, by id, with their number.
    pub async fn busy_lanes(&self) -> Result<Vec<(ConnectorId, i64)>> {
        let busy = lane::Entity::find()
            .filter(lane::Column::Backlog.gt(0))
            .order_by_asc(lane::Column::Id);
        Ok(busy
            .select_only()
            .columns([lane::Column::Id, lane::Column::Backlog])
            .into_tuple()
            .all(&self.reader)
            .await?)
    }

    /// Leases up to `most` of a connector's oldest alerts that are due.
    pub async fn claim(
        &self,
        worker: &WorkerId,
        connector_id: &ConnectorId,
        most: u64,
    ) -> Result<Vec<Claimed<Alert>>> {
        let due = Entity::find()
            .filter(Column::State.eq(JobState::Queued))
            .filter(Column::ConnectorId.eq(connector_id))
            .filter(job::is_in_queue(Queue::Alerts))
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::Id)
            .limit(most);
        let transaction = begin(&self.writer, None).await?;
        let mut jobs = unlocked(due).all(&transaction).await?;
        match jobs.iter().position(goes_alone) {
            Some(0) => jobs.truncate(1),
            Some(position) => jobs.truncate(position),
            None => {}
        }
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        keep_within_memory(&transaction, &mut jobs).await?;
        move_to(JobState::Running, Some(worker), after(LEASE))
            .filter(Column::Id.is_in(jobs.iter().map(|job| &job.id)))
            .exec(&transaction)
            .await?;
        let raws = by_key(raws_of(&jobs).all(&transaction).await?, |raw| &raw.id);
        transaction.commit().await?;

        let mut claimed = Vec::with_capacity(jobs.len());
        for row in jobs {
            let input = match raws.get(&row.alert_id) {
                Some(raw) => self.open_raw(raw),
                None => Err(anyhow!("its raw alert is gone")),
            };
            claimed.push(Claimed {
                job: ClaimedJob { row },
                input,
            });
        }
        Ok(claimed)
    }

    /// Leases the oldest file's job that is due, of any connector.
    pub async fn claim_file(&self, worker: &WorkerId) -> Result<Option<Claimed<Sample>>> {
        let due = queued_file_jobs()
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::Id);
        let Some(job) = self.claim_first(worker, due).await? else {
            return Ok(None);
        };
        let input = self.open_file(job.alert_id()).await;
        Ok(Some(Claimed { job, input }))
    }

    /// Leases the twin's job that has been due for longest, of any connector.
    pub async fn claim_for_twin(&self, worker: &WorkerId) -> Result<Option<Claimed<Alert>>> {
        let due = Entity::find()
            .filter(job::is_in_queue(Queue::Twins))
            .filter(Column::State.eq(JobState::Queued))
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::DueAt)
            .order_by_asc(Column::Id);
        let Some(job) = self.claim_first(worker, due).await? else {
            return Ok(None);
        };
        let input = self.raw_alert(job.alert_id()).await;
        Ok(Some(Claimed { job, input }))
    }

    async fn claim_first(
        &self,
        worker: &WorkerId,
        due: Select<Entity>,
    ) -> Result<Option<ClaimedJob>> {
        // Most looks find nothing, and those must not take the write lock from alerts.
        if due.clone().one(&self.reader).await?.is_none() {
            return Ok(None);
        }
        let transaction = begin(&self.writer, None).await?;
        let Some(row) = unlocked(due).one(&transaction).await? else {
            return Ok(None);
        };
        move_to(JobState::Running, Some(worker), after(LEASE))
            .filter(Column::Id.eq(&row.id))
            .exec(&transaction)
            .await?;
        transaction.commit().await?;
        Ok(Some(ClaimedJob { row }))
    }

    /// Renews the leases of the workers that are named, and requeues jobs whose lease has run out.
    pub async fn tend_leases(&self, living: &[WorkerId]) -> Result<()> {
        let running = || Entity::find().filter(Column::State.eq(JobState::Running));
        if running().one(&self.reader).await?.is_none() {
            return Ok(());
        }
        let among = |jobs: Select<Entity>| {
            Column::Id.in_subquery(unlocked(jobs).select_only().column(Column::Id).into_query())
        };
        let transaction = begin(&self.writer, None).await?;
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(after(LEASE)))
            .filter(among(running().filter(Column::Worker.is_in(living))))
            .exec(&transaction)
            .await?;
        move_to(JobState::Queued, None, 0)
            .col_expr(
                Column::Interruptions,
                Expr::col(Column::Interruptions).add(1),
            )
            .filter(among(running().filter(Column::DueAt.lt(now()))))
            .exec(&transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Gives back all that a worker still holds.
    pub async fn hand_back(&self, worker: &WorkerId) -> Result<()> {
        held_by(move_to(JobState::Queued, None, 0), worker)
            .exec(&self.writer)
            .await?;
        Ok(())
    }

    /// Gives back all that a worker holds, each to be tried alone after a pause: one of them may be
    /// at fault.
    pub async fn single_out(&self, worker: &WorkerId, pause: Duration) -> Result<()> {
        let suspect = Expr::case(Column::Interruptions.lt(SUSPECT_AFTER), SUSPECT_AFTER)
            .finally(Expr::col(Column::Interruptions));
        let requeue = move_to(JobState::Queued, None, after(pause))
            .col_expr(Column::Interruptions, suspect.into());
        held_by(requeue, worker).exec(&self.writer).await?;
        Ok(())
    }

    /// Queues a job for later, with this many failures against it.
    pub async fn postpone(
        &self,
        worker: &WorkerId,
        job_id: &JobId,
        failures: u32,
        pause: Duration,
    ) -> Result<()> {
        let requeue = move_to(JobState::Queued, None, after(pause))
            .col_expr(Column::Failures, Expr::value(i32::try_from(failures)?));
        held_by(requeue, worker)
            .filter(Column::Id.eq(job_id))
            .exec(&self.writer)
            .await?;
        Ok(())
    }
}

/// Whether a job is claimed by itself: it tries a model's proposal, or it may be at fault for an
/// earlier failure.
fn goes_alone(job: &Model) -> bool {
    job.kind().is_proposal() || job.failures > 0 || job.interruptions >= SUSPECT_AFTER
}

fn raws_of(jobs: &[Model]) -> Select<raw_alert::Entity> {
    raw_alert::Entity::find()
        .filter(raw_alert::Column::Id.is_in(jobs.iter().map(|job| &job.alert_id)))
}

/// Drops the jobs that come after [`BYTES_PER_CLAIM`] of alerts.
async fn keep_within_memory(
    transaction: &DatabaseTransaction,
    jobs: &mut Vec<Model>,
) -> Result<()> {
    let sizes: Vec<(AlertId, i64)> = raws_of(jobs)
        .select_only()
        .column(raw_alert::Column::Id)
        .expr(Expr::cust("CAST(length(sealed_alert) AS BIGINT)"))
        .into_tuple()
        .all(transaction)
        .await?;
    let sizes: HashMap<_, _> = sizes.into_iter().collect();
    let mut bytes = 0;
    jobs.retain(|job| {
        let has_room = bytes < BYTES_PER_CLAIM;
        bytes += sizes.get(&job.alert_id).unwrap_or(&0);
        has_room
    });
    Ok(())
}

/// Marks as done those of these jobs that the worker still holds, and returns their ids.
pub async fn mark_done(
    transaction: &DatabaseTransaction,
    worker: &WorkerId,
    ids: impl Iterator<Item = &JobId>,
) -> Result<Vec<JobId>> {
    let held: Vec<JobId> = Entity::find()
        .filter(Column::Id.is_in(ids))
        .filter(Column::Worker.eq(worker))
        .lock_exclusive()
        .select_only()
        .column(Column::Id)
        .into_tuple()
        .all(transaction)
        .await?;
    move_to(JobState::Done, None, 0)
        .filter(Column::Id.is_in(&held))
        .exec(transaction)
        .await?;
    Ok(held)
}

/// Queues a further job on another's input, and returns its id.
pub async fn queue_child(
    transaction: &DatabaseTransaction,
    parent: &Model,
    kind: &JobKind,
) -> Result<JobId> {
    let child = parent.child(kind);
    let id = child.id.clone();
    change_backlog(transaction, &child.connector_id, backlog_share(&child)).await?;
    Entity::insert(child.into_active_model())
        .exec_without_returning(transaction)
        .await?;
    Ok(id)
}

/// What a waiting job adds to its connector's backlog. Files and twins never hold up its intake.
pub fn backlog_share(job: &Model) -> i64 {
    match job.kind().queue() {
        Queue::Alerts => 1,
        Queue::Files | Queue::Twins => 0,
    }
}

/// Adds to a connector's backlog, or takes from it.
pub async fn change_backlog(
    transaction: &DatabaseTransaction,
    connector_id: &ConnectorId,
    jobs: i64,
) -> Result<()> {
    lane::Entity::update_many()
        .col_expr(
            lane::Column::Backlog,
            Expr::col(lane::Column::Backlog).add(jobs),
        )
        .filter(lane::Column::Id.eq(connector_id))
        .exec(transaction)
        .await?;
    Ok(())
}

/// The same query, passing over the rows that another process is working on.
fn unlocked(jobs: Select<Entity>) -> Select<Entity> {
    jobs.lock_with_behavior(LockType::Update, LockBehavior::SkipLocked)
}

fn move_to(state: JobState, worker: Option<&WorkerId>, due_at: i64) -> UpdateMany<Entity> {
    Entity::update_many()
        .col_expr(Column::State, Expr::value(state))
        .col_expr(Column::Worker, Expr::value(worker.cloned()))
        .col_expr(Column::DueAt, Expr::value(due_at))
}

fn held_by(update: UpdateMany<Entity>, worker: &WorkerId) -> UpdateMany<Entity> {
    update
        .filter(Column::State.eq(JobState::Running))
        .filter(Column::Worker.eq(worker))
}
