//! The job queue. A worker holds its jobs on a short lease, so a dead worker's jobs are taken up
//! within seconds.

use std::time::{Duration, Instant};

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, LockBehavior, LockType};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Select, UpdateMany,
};
use sentinelsandbox_engine::files::Sample;
use sentinelsandbox_engine::{Alert, Effort};

use crate::domain::{AlertId, ConnectorId, JobId, JobKind, JobState, Queue, WorkerId};
use crate::store::db::connection::{Store, begin};
use crate::store::db::database::Transaction;
use crate::store::db::entities::job::{Column, Entity, Model, effort_code, is_in_state};
use crate::store::db::entities::{job, lane};
use crate::store::db::time::{after, now};
use crate::store::files::accept::queued_file_jobs;

const LEASE: Duration = Duration::from_secs(5);
/// A renewal that has waited this long for the database takes it that other workers' have too.
const LONG_WAIT: Duration = Duration::from_secs(1);
/// How many workers may vanish with a job before it is suspected of killing them.
const SUSPECT_AFTER: i32 = 3;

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
        if due.clone().one(&self.lookup).await?.is_none() {
            return Ok(None);
        }
        let transaction = begin(&self.writer, None).await?;
        let Some(row) = unlocked(due).one(&transaction).await? else {
            return Ok(None);
        };
        lease_to(worker, &transaction, std::slice::from_ref(&row)).await?;
        transaction.commit().await?;
        Ok(Some(ClaimedJob { row }))
    }

    /// Renews the leases of the workers that are named, and requeues jobs whose lease has run out.
    pub async fn tend_leases(&self, living: &[WorkerId]) -> Result<()> {
        let running = || Entity::find().filter(is_in_state(JobState::Running));
        if running().one(&self.lookup).await?.is_none() {
            return Ok(());
        }
        let among = |jobs: Select<Entity>| {
            Column::Id.in_subquery(unlocked(jobs).select_only().column(Column::Id).into_query())
        };
        let asked_at = Instant::now();
        let transaction = begin(&self.urgent_writer, None).await?;
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(after(LEASE)))
            .filter(among(running().filter(Column::Worker.is_in(living))))
            .exec(&transaction)
            .await?;
        if asked_at.elapsed() < LONG_WAIT {
            let interruptions = Expr::col(Column::Interruptions).add(1);
            let effort = Expr::case(
                interruptions.clone().gte(SUSPECT_AFTER),
                at_least(Effort::Slow),
            );
            move_to(JobState::Queued, None, 0)
                .col_expr(Column::Interruptions, interruptions)
                .col_expr(
                    Column::Effort,
                    effort.finally(Expr::col(Column::Effort)).into(),
                )
                .filter(among(running().filter(Column::DueAt.lt(now()))))
                .exec(&transaction)
                .await?;
        }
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
        let requeue = move_to(JobState::Queued, None, after(pause))
            .col_expr(Column::Effort, at_least(Effort::Slow));
        held_by(requeue, worker).exec(&self.writer).await?;
        Ok(())
    }

    /// Gives back jobs that need more effort than they were given.
    pub async fn raise_effort(
        &self,
        worker: &WorkerId,
        ids: &[&JobId],
        effort: Effort,
    ) -> Result<()> {
        let requeue = move_to(JobState::Queued, None, 0).col_expr(Column::Effort, at_least(effort));
        held_by(requeue, worker)
            .filter(Column::Id.is_in(ids.iter().copied()))
            .exec(&self.writer)
            .await?;
        Ok(())
    }

    /// Queues a job to be tried later and alone, with this many failures against it.
    pub async fn postpone(
        &self,
        worker: &WorkerId,
        job_id: &JobId,
        failures: u32,
        pause: Duration,
    ) -> Result<()> {
        let requeue = move_to(JobState::Queued, None, after(pause))
            .col_expr(Column::Effort, at_least(Effort::Slow))
            .col_expr(Column::Failures, Expr::value(i32::try_from(failures)?));
        held_by(requeue, worker)
            .filter(Column::Id.eq(job_id))
            .exec(&self.writer)
            .await?;
        Ok(())
    }
}

/// The SQL for a job's effort, raised to this if it is less. Only quick jobs are claimed together.
fn at_least(effort: Effort) -> Expr {
    let code = effort_code(effort);
    let raised = Expr::case(Column::Effort.lt(code), code);
    raised.finally(Expr::col(Column::Effort)).into()
}

/// Marks jobs as held by a worker.
pub async fn lease_to(worker: &WorkerId, transaction: &Transaction, jobs: &[Model]) -> Result<()> {
    move_to(JobState::Running, Some(worker), after(LEASE))
        .filter(Column::Id.is_in(jobs.iter().map(|job| &job.id)))
        .exec(transaction)
        .await?;
    Ok(())
}

/// Marks as done those of these jobs that the worker still holds, and returns their ids.
pub async fn mark_done(
    transaction: &Transaction,
    worker: &WorkerId,
    ids: impl Iterator<Item = &JobId>,
) -> Result<Vec<JobId>> {
    let done = move_to(JobState::Done, None, 0)
        .filter(Column::Id.is_in(ids))
        .filter(Column::Worker.eq(worker));
    let mut done = done.into_query();
    let rows = transaction
        .query_all(done.returning_col(Column::Id))
        .await?;
    Ok(rows
        .iter()
        .map(|row| row.try_get_by_index(0))
        .collect::<Result<_, _>>()?)
}

/// Queues a further job on another's input, and returns its id.
pub async fn queue_child(
    transaction: &Transaction,
    parent: &Model,
    kind: &JobKind,
) -> Result<JobId> {
    let child = parent.child(kind);
    let id = child.id.clone();
    change_backlog(&child.connector_id, backlog_share(&child))
        .exec(transaction)
        .await?;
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

/// The statement that adds to a connector's backlog, or takes from it.
pub fn change_backlog(connector_id: &ConnectorId, jobs: i64) -> UpdateMany<lane::Entity> {
    let backlog = Expr::col(lane::Column::Backlog).add(jobs);
    lane::Entity::update_many()
        .col_expr(lane::Column::Backlog, backlog)
        .filter(lane::Column::Id.eq(connector_id))
}

/// The same query, passing over the rows that another process is working on.
pub fn unlocked(jobs: Select<Entity>) -> Select<Entity> {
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
        .filter(is_in_state(JobState::Running))
        .filter(Column::Worker.eq(worker))
}
