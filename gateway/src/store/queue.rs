//! The job queue. A worker holds its jobs on a short lease, so a dead worker's jobs are taken up within seconds.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use sea_orm::sea_query::{Expr, ExprTrait, LockBehavior, LockType};
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Select, UpdateMany,
};
use sentinelsandbox_engine::files::Sample;
use sentinelsandbox_engine::{Alert, RedactedAlert, Verdict};

use super::decision::{Decided, Signed};
use super::entities::job::{Column, Entity, Model};
use super::entities::{alert, lane, raw_alert};
use super::files::file_jobs;
use super::listings::Finished;
use super::{JobRecord, JobState, Store, Writes, after, begin, by_id, now, outbox};
use crate::audit::{Actor, Event};
use crate::keys::Purpose;
use crate::support::name::Name;

const LEASE: Duration = Duration::from_secs(5);
/// A job that has seen this many workers vanish may be what kills them. Like one that has failed, it goes alone.
const SUSPECT_AFTER: i32 = 3;
/// Bounds a worker's memory, however large its alerts.
const BYTES_PER_CLAIM: i64 = 4 << 20;

/// A job that a worker holds, with its alert or file.
pub struct Claimed<T = Alert> {
    pub(super) job: Model,
    /// An error if the raw view cannot be opened.
    pub input: Result<T>,
}

impl<T> Claimed<T> {
    pub fn id(&self) -> &str {
        &self.job.id
    }

    pub fn proposal(&self) -> Option<&str> {
        self.job.proposal.as_deref()
    }

    pub fn failures(&self) -> u32 {
        self.job.failures.unsigned_abs()
    }

    pub fn interruptions(&self) -> u32 {
        self.job.interruptions.unsigned_abs()
    }
}

impl Store {
    /// Each connector that has unfinished jobs, by id, with their number.
    pub async fn busy_lanes(&self) -> Result<Vec<(String, i64)>> {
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

    /// Leases a connector's oldest due jobs.
    pub async fn claim(&self, worker: &str, connector_id: &str, most: u64) -> Result<Vec<Claimed>> {
        let queued = Entity::find()
            .filter(Column::State.eq(JobState::Queued))
            .filter(Column::ConnectorId.eq(connector_id));
        let due = queued
            .filter(Column::Analysis.is_null())
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::Id)
            .limit(most);
        let transaction = begin(&self.writer, None).await?;
        let mut jobs = unlocked(due).all(&transaction).await?;
        if let Some(suspect) = jobs.iter().position(|job| {
            job.proposal.is_some() || job.failures > 0 || job.interruptions >= SUSPECT_AFTER
        }) {
            jobs.truncate(Ord::max(suspect, 1));
        }
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let raws = |jobs: &[Model]| {
            raw_alert::Entity::find()
                .filter(raw_alert::Column::Id.is_in(jobs.iter().map(|job| &job.alert_id)))
        };
        let sizes = raws(&jobs)
            .select_only()
            .column(raw_alert::Column::Id)
            .expr(Expr::cust("CAST(length(sealed_alert) AS BIGINT)"));
        let sizes: HashMap<String, i64> = sizes
            .into_tuple()
            .all(&transaction)
            .await?
            .into_iter()
            .collect();
        let mut bytes = 0;
        jobs.retain(|job| {
            let has_room = bytes < BYTES_PER_CLAIM;
            bytes += sizes.get(&job.alert_id).unwrap_or(&0);
            has_room
        });
        move_to(JobState::Running, Some(worker), after(LEASE))
            .filter(Column::Id.is_in(jobs.iter().map(|job| &job.id)))
            .exec(&transaction)
            .await?;
        let raws = by_id(raws(&jobs).all(&transaction).await?, |raw| &raw.id);
        transaction.commit().await?;

        let open = |id: &str| self.open_raw(raws.get(id).context("its raw alert is gone")?);
        Ok(jobs
            .into_iter()
            .map(|job| Claimed {
                input: open(&job.alert_id),
                job,
            })
            .collect())
    }

    /// Leases the oldest file's job that is due, of any connector.
    pub async fn claim_file(&self, worker: &str) -> Result<Option<(Claimed<Sample>, JobRecord)>> {
        let due = file_jobs(JobState::Queued)
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::Id);
        // Most looks find nothing, and those must not take the write lock from alerts.
        if due.clone().one(&self.reader).await?.is_none() {
            return Ok(None);
        }
        let transaction = begin(&self.writer, None).await?;
        let Some(job) = unlocked(due).one(&transaction).await? else {
            return Ok(None);
        };
        move_to(JobState::Running, Some(worker), after(LEASE))
            .filter(Column::Id.eq(&job.id))
            .exec(&transaction)
            .await?;
        transaction.commit().await?;
        let record = self.job(&job.id).await?;
        Ok(Some((
            Claimed {
                input: self.open_file(&job.alert_id).await,
                job,
            },
            record,
        )))
    }

    pub(super) fn open_raw(&self, row: &raw_alert::Model) -> Result<Alert> {
        Ok(serde_json::from_slice(&self.keys.open(
            Purpose::RawAlert,
            &row.id,
            &row.sealed_alert,
        )?)?)
    }

    /// Renews the leases of the workers that are named, and requeues jobs whose lease has run out.
    pub async fn tend_leases(&self, living: Vec<String>) -> Result<()> {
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
    pub async fn hand_back(&self, worker: &str) -> Result<()> {
        held_by(move_to(JobState::Queued, None, 0), worker)
            .exec(&self.writer)
            .await?;
        Ok(())
    }

    /// Gives back all that a worker holds, each to be tried alone after a pause: one of them may be at fault.
    pub async fn single_out(&self, worker: &str, pause: Duration) -> Result<()> {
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
        worker: &str,
        job_id: &str,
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

    /// Commits one connector's verdicts together with their audit entries and deliveries.
    /// A job that has passed to another worker is left to it.
    pub async fn finish(&self, worker: &str, connector_id: &str, all: Vec<Decided>) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let mut all = all
            .into_iter()
            .map(|decided| self.sign(decided))
            .collect::<Result<Vec<_>>>()?;
        let change = self.change().await?;
        let ids = || Column::Id.is_in(all.iter().map(|decided| &decided.job.id));
        let ours = Entity::find()
            .filter(ids())
            .filter(Column::Worker.eq(worker))
            .lock_exclusive();
        let ours: Vec<String> = ours
            .select_only()
            .column(Column::Id)
            .into_tuple()
            .all(&*change)
            .await?;
        all.retain(|decided| ours.contains(&decided.job.id));
        move_to(JobState::Done, None, 0)
            .filter(Column::Id.is_in(ours))
            .exec(&*change)
            .await?;

        let (mut finished, mut verdicts, mut deliveries, mut records) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut alerts, mut writes) = (0, Writes::to(&change));
        for Signed {
            job,
            judgement,
            redacted,
            row,
            evidence,
            artifacts,
            uploads,
            is_for_siem,
        } in all
        {
            let alert = store_view(&change, &mut writes, &job.alert_id, redacted).await?;
            for artifact in artifacts {
                self.put_artifact(
                    &change,
                    (&job.alert_id, &job.id, artifact.name),
                    &artifact.bytes,
                )
                .await?;
            }
            let (reason, evidence) = (Name::like(&judgement.reason), Name::like(&evidence));
            records.push(
                Event::VerdictReached {
                    verdict: judgement.verdict,
                    reason,
                    evidence,
                }
                .about(&job.id),
            );
            if !uploads.is_empty() {
                records.extend(self.accept_carried(&change, &job, uploads).await?);
            }
            verdicts.push(row.into_active_model());
            alerts += i64::from(job.analysis.is_none());
            // A model's proposal is reported only if it reproduces.
            if job.proposal.is_none() || judgement.verdict == Verdict::Reproduced {
                deliveries.extend(is_for_siem.then(|| outbox::pending(&job)));
                finished.push(Finished {
                    job,
                    alert,
                    judgement,
                });
            }
        }
        writes.insert(verdicts);
        if self.has_destination(&*change, connector_id).await? {
            writes.insert(deliveries);
        }
        writes.send().await?;
        self.list(&change, &finished).await?;
        grow_backlog(&change, connector_id, -alerts).await?;
        change.commit(&Actor::Gateway, records).await
    }
}

/// Replaces the summary that intake stored with the whole redacted view, if there is one, and returns what stands.
async fn store_view(
    transaction: &DatabaseTransaction,
    writes: &mut Writes<'_>,
    id: &str,
    whole: Option<RedactedAlert>,
) -> Result<RedactedAlert> {
    let Some(whole) = whole else {
        let stored = alert::Entity::find_by_id(id).one(transaction).await?;
        return Ok(stored
            .and_then(|stored| serde_json::from_str(&stored.redacted).ok())
            .unwrap_or_default());
    };
    let update = alert::Entity::update_many().col_expr(
        alert::Column::Redacted,
        Expr::value(serde_json::to_string(&whole)?),
    );
    writes.add(update.filter(alert::Column::Id.eq(id)));
    Ok(whole)
}

pub(super) async fn grow_backlog(
    transaction: &DatabaseTransaction,
    connector_id: &str,
    jobs: i64,
) -> Result<()> {
    let grow = lane::Entity::update_many().col_expr(
        lane::Column::Backlog,
        Expr::col(lane::Column::Backlog).add(jobs),
    );
    grow.filter(lane::Column::Id.eq(connector_id))
        .exec(transaction)
        .await?;
    Ok(())
}

/// Passes over the rows that another process is working on.
fn unlocked(jobs: Select<Entity>) -> Select<Entity> {
    jobs.lock_with_behavior(LockType::Update, LockBehavior::SkipLocked)
}

fn move_to(state: JobState, worker: Option<&str>, due_at: i64) -> UpdateMany<Entity> {
    Entity::update_many()
        .col_expr(Column::State, Expr::value(state))
        .col_expr(Column::Worker, Expr::value(worker.map(str::to_owned)))
        .col_expr(Column::DueAt, Expr::value(due_at))
}

fn held_by(update: UpdateMany<Entity>, worker: &str) -> UpdateMany<Entity> {
    update
        .filter(Column::State.eq(JobState::Running))
        .filter(Column::Worker.eq(worker))
}
