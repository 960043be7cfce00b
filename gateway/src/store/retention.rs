//! Deletes what has outlived its retention, in batches short enough not to hold up intake.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DatabaseTransaction, DbBackend, EntityTrait,
    PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select, Statement,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::Change;
use super::entities::{
    advice, alert, audit_entry, campaign, chunk, connector, delivery, file, invitation, job,
    listing, note, raw_alert, receipt, refusal, session, throttle, verdict,
};
use super::{
    DeliveryState, JobState, ROWS_PER_STATEMENT, RetentionChoices, Store, before, health, now,
    quarantine,
};
use crate::audit::{Actor, Event};
use crate::settings::{Settings, Span};
use crate::support::id::aged;

const BATCH: u64 = ROWS_PER_STATEMENT as u64;
const REFUSALS_KEPT: Duration = Duration::from_hours(7 * 24);

/// The retention in force.
#[derive(Clone, Serialize, ToSchema)]
pub struct Retention {
    pub raw: Span,
    pub verdicts: Span,
    pub audit: Span,
    pub legal_hold: bool,
    /// The connectors that have a raw retention of their own.
    pub connectors: BTreeMap<String, Span>,
    #[serde(skip)]
    raw_by_connector_id: Vec<(String, Span)>,
}

/// How much is, or was, past its retention.
#[derive(Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Expired {
    pub raw_alerts: u64,
    /// Alerts, each with its jobs, verdicts and notes.
    pub verdicts: u64,
    pub audit_entries: u64,
}

impl Store {
    pub async fn retention(&self, settings: &Settings) -> Result<Retention> {
        self.retention_in(&self.reader, settings).await
    }

    /// What a sweep would delete now, under these choices and these connectors' own raw retentions.
    pub async fn preview_sweep(
        &self,
        settings: &Settings,
        choices: &RetentionChoices,
        connectors: &BTreeMap<String, Option<Span>>,
    ) -> Result<Expired> {
        choices.validate()?;
        let retention = self
            .resolve(&self.reader, settings, choices, connectors)
            .await?;
        if retention.legal_hold {
            return Ok(Expired::default());
        }
        let last_entry = last_expired_checkpoint(&self.reader, &retention, i64::MAX)
            .await?
            .unwrap_or(0);
        Ok(Expired {
            raw_alerts: expired_raws(&retention).count(&self.reader).await?,
            verdicts: expired_alerts(&retention).count(&self.reader).await?,
            audit_entries: audit_entry::Entity::find()
                .filter(audit_entry::Column::Seq.lte(last_entry))
                .count(&self.reader)
                .await?,
        })
    }

    pub async fn sweep(&self, actor: &Actor, settings: &Settings) -> Result<Expired> {
        // Entries that this sweep writes are never its own to purge, however short their retention.
        let last_entry = self.last_audit_seq().await?;
        let (mut purged, mut passed) = (Expired::default(), String::new());
        loop {
            // Found before the lock is taken: one connector's short retention means looking past all the others' alerts.
            let raws = expired_raws(&self.retention(settings).await?)
                .filter(raw_alert::Column::Id.gt(&passed));
            let raws: Vec<String> = raws
                .order_by_asc(raw_alert::Column::Id)
                .limit(BATCH)
                .into_tuple()
                .all(&self.reader)
                .await?;
            passed = raws.last().cloned().unwrap_or(passed);
            let change = self.change().await?;
            // Read again for each batch, so that a legal hold stops a sweep that is under way.
            let retention = self.retention_in(&*change, settings).await?;
            forget_transients(&change).await?;
            if retention.legal_hold {
                change.commit(actor, []).await?;
                break;
            }
            let (raw_alerts, verdicts) = (
                purge_raws(&change, &retention, raws).await?,
                purge_alerts(&change, &retention).await?,
            );
            let leftovers =
                purge_leftovers(&change, &retention).await? + quarantine::purge(&change).await?;
            let audit_entries = purge_audit(&change, actor, &retention, last_entry).await?;
            let events = [
                (raw_alerts, Event::RawAlertsPurged { alerts: raw_alerts }),
                (verdicts, Event::VerdictsPurged { alerts: verdicts }),
            ];
            let records = events
                .into_iter()
                .filter(|(count, _)| *count > 0)
                .map(|(_, event)| event.about("retention"));
            change.commit(actor, Vec::from_iter(records)).await?;
            purged.raw_alerts += raw_alerts;
            purged.verdicts += verdicts;
            purged.audit_entries += audit_entries;
            if raw_alerts + verdicts + leftovers + audit_entries == 0 {
                break;
            }
        }
        self.empty_journal().await?;
        Ok(purged)
    }

    /// SQLite's journal still holds the old pages. If a long reader keeps it from being emptied, the next sweep does it.
    pub(super) async fn empty_journal(&self) -> Result<()> {
        if !self.is_postgres() {
            // The writer must not stand idle for long, so this waits less for readers than other statements do.
            let truncate =
                Statement::from_string(DbBackend::Sqlite, "PRAGMA wal_checkpoint(TRUNCATE)");
            self.writer
                .execute_unprepared("PRAGMA busy_timeout = 1000")
                .await?;
            let emptied = self.writer.query_one_raw(truncate).await;
            self.writer
                .execute_unprepared(&format!(
                    "PRAGMA busy_timeout = {}",
                    super::open::BUSY_WAIT.as_millis()
                ))
                .await?;
            emptied?;
        }
        Ok(())
    }

    async fn retention_in(
        &self,
        database: &impl ConnectionTrait,
        settings: &Settings,
    ) -> Result<Retention> {
        self.resolve(
            database,
            settings,
            &self.retention_choices_in(database).await?,
            &BTreeMap::new(),
        )
        .await
    }

    async fn resolve(
        &self,
        database: &impl ConnectionTrait,
        settings: &Settings,
        choices: &RetentionChoices,
        proposed: &BTreeMap<String, Option<Span>>,
    ) -> Result<Retention> {
        let mut retention = Retention {
            raw: choices.raw.unwrap_or(settings.raw_retention),
            verdicts: choices.verdicts.unwrap_or(settings.verdict_retention),
            audit: choices.audit.unwrap_or(settings.audit_retention),
            legal_hold: choices.legal_hold,
            connectors: BTreeMap::new(),
            raw_by_connector_id: Vec::new(),
        };
        for row in connector::Entity::find().all(database).await? {
            let (is_live, connector) = (row.removed_at.is_none(), self.unseal(row)?);
            let proposal = proposed.get(&connector.name).filter(|_| is_live);
            if let Some(own) = proposal
                .copied()
                .unwrap_or(connector.settings.raw_retention)
            {
                retention.raw_by_connector_id.push((connector.id, own));
                retention
                    .connectors
                    .extend(is_live.then_some((connector.name, own)));
            }
        }
        Ok(retention)
    }
}

fn jobs_of(alert: Expr) -> Select<job::Entity> {
    job::Entity::find()
        .select_only()
        .column(job::Column::Id)
        .filter(Expr::col((job::Entity, job::Column::AlertId)).eq(alert))
}

/// One that a job still waits for, or that is held, stays.
fn expired_raws(retention: &Retention) -> Select<raw_alert::Entity> {
    use raw_alert::{Column, Entity};
    let own = &retention.raw_by_connector_id;
    let usual = Column::ConnectorId
        .is_not_in(own.iter().map(|(id, _)| id))
        .and(Column::Id.lt(aged(retention.raw.0)));
    let is_old = own
        .iter()
        .fold(Condition::any().add(usual), |any, (id, keep)| {
            any.add(Column::ConnectorId.eq(id).and(Column::Id.lt(aged(keep.0))))
        });
    let shortest = own
        .iter()
        .fold(retention.raw.0, |shortest, (_, keep)| shortest.min(keep.0));
    let this = || Expr::col((Entity, Column::Id));
    let held = alert::Entity::find()
        .filter(Expr::col((alert::Entity, alert::Column::Id)).eq(this()))
        .filter(alert::Column::Held.eq(true));
    Entity::find()
        .select_only()
        .column(Column::Id)
        .filter(Column::Id.lt(aged(shortest)))
        .filter(is_old)
        .filter(
            Expr::exists(
                jobs_of(this())
                    .filter(job::Column::State.ne(JobState::Done))
                    .into_query(),
            )
            .not(),
        )
        .filter(Expr::exists(held.into_query()).not())
}

/// An alert stays while it is held, or any of its jobs is unfinished, undelivered or within its retention.
fn expired_alerts(retention: &Retention) -> Select<alert::Entity> {
    use alert::{Column, Entity};
    let cutoff = aged(retention.verdicts.0);
    let undelivered = delivery::Entity::find()
        .filter(
            Expr::col((delivery::Entity, delivery::Column::Id))
                .equals((job::Entity, job::Column::Id)),
        )
        .filter(delivery::Column::State.eq(DeliveryState::Pending));
    let is_alive = job::Column::State
        .ne(JobState::Done)
        .or(job::Column::Id.gte(&cutoff))
        .or(Expr::exists(undelivered.into_query()));
    Entity::find()
        .select_only()
        .column(Column::Id)
        .filter(Column::Id.lt(&cutoff))
        .filter(Column::Held.eq(false))
        .filter(
            Expr::exists(
                jobs_of(Expr::col((Entity, Column::Id)))
                    .filter(is_alive)
                    .into_query(),
            )
            .not(),
        )
}

async fn delete<E: EntityTrait>(transaction: &DatabaseTransaction, rows: Expr) -> Result<u64> {
    Ok(E::delete_many()
        .filter(rows)
        .exec(transaction)
        .await?
        .rows_affected)
}

async fn purge_raws(
    transaction: &DatabaseTransaction,
    retention: &Retention,
    ids: Vec<String>,
) -> Result<u64> {
    let batch = expired_raws(retention)
        .filter(raw_alert::Column::Id.is_in(ids))
        .into_query();
    delete::<raw_alert::Entity>(transaction, raw_alert::Column::Id.in_subquery(batch)).await
}

async fn purge_alerts(transaction: &DatabaseTransaction, retention: &Retention) -> Result<u64> {
    let ids: Vec<String> = expired_alerts(retention)
        .limit(BATCH)
        .into_tuple()
        .all(transaction)
        .await?;
    let jobs = || {
        job::Entity::find()
            .select_only()
            .column(job::Column::Id)
            .filter(job::Column::AlertId.is_in(&ids))
            .into_query()
    };
    delete::<verdict::Entity>(transaction, verdict::Column::Id.in_subquery(jobs())).await?;
    delete::<listing::Entity>(transaction, listing::Column::Id.in_subquery(jobs())).await?;
    delete::<delivery::Entity>(transaction, delivery::Column::Id.in_subquery(jobs())).await?;
    delete::<advice::Entity>(transaction, advice::Column::JobId.in_subquery(jobs())).await?;
    delete::<note::Entity>(transaction, note::Column::JobId.in_subquery(jobs())).await?;
    delete::<job::Entity>(transaction, job::Column::AlertId.is_in(&ids)).await?;
    delete::<chunk::Entity>(transaction, chunk::Column::AlertId.is_in(&ids)).await?;
    delete::<file::Entity>(transaction, file::Column::Id.is_in(&ids)).await?;
    delete::<raw_alert::Entity>(transaction, raw_alert::Column::Id.is_in(&ids)).await?;
    delete::<alert::Entity>(transaction, alert::Column::Id.is_in(&ids)).await
}

/// What only pointed at jobs that are gone.
async fn purge_leftovers(transaction: &DatabaseTransaction, retention: &Retention) -> Result<u64> {
    let cutoff = aged(retention.verdicts.0);
    let has_no_job = |ours: job::Column, theirs: Expr| {
        Expr::exists(
            job::Entity::find()
                .filter(Expr::col((job::Entity, ours)).eq(theirs))
                .into_query(),
        )
        .not()
    };
    let receipts = receipt::Entity::find()
        .select_only()
        .column(receipt::Column::Id)
        .filter(receipt::Column::Id.lt(&cutoff))
        .filter(has_no_job(
            job::Column::ReceiptId,
            Expr::col((receipt::Entity, receipt::Column::Id)),
        ));
    let campaigns = campaign::Entity::find()
        .select_only()
        .column(campaign::Column::Id)
        .filter(campaign::Column::LastJobId.lt(&cutoff))
        .filter(has_no_job(
            job::Column::Id,
            Expr::col((campaign::Entity, campaign::Column::LastJobId)),
        ));
    health::forget_tallies(transaction, retention.verdicts.0).await?;
    let (receipts, campaigns) = (
        receipts.limit(BATCH).into_query(),
        campaigns.limit(BATCH).into_query(),
    );
    Ok(
        delete::<receipt::Entity>(transaction, receipt::Column::Id.in_subquery(receipts)).await?
            + delete::<campaign::Entity>(transaction, campaign::Column::Id.in_subquery(campaigns))
                .await?,
    )
}

/// A purge ends at a checkpoint, so that the next one's signature still covers whole entries.
async fn last_expired_checkpoint(
    database: &impl ConnectionTrait,
    retention: &Retention,
    up_to: i64,
) -> Result<Option<i64>> {
    use audit_entry::{Column, Entity};
    let within = || Entity::find().filter(Column::Seq.lte(up_to));
    let first_kept = within()
        .filter(Column::At.gt(before(retention.audit.0)))
        .order_by_asc(Column::Seq)
        .one(database)
        .await?;
    let expired = within().apply_if(first_kept, |entries, kept| {
        entries.filter(Column::Seq.lt(kept.seq))
    });
    Ok(expired
        .filter(Column::Signature.is_not_null())
        .order_by_desc(Column::Seq)
        .one(database)
        .await?
        .map(|last| last.seq))
}

async fn purge_audit(
    change: &Change<'_>,
    actor: &Actor,
    retention: &Retention,
    last_entry: i64,
) -> Result<u64> {
    use audit_entry::{Column, Entity};
    let transaction: &DatabaseTransaction = change;
    let Some(first) = Entity::find()
        .order_by_asc(Column::Seq)
        .one(transaction)
        .await?
    else {
        return Ok(0);
    };
    let batch_end = Entity::find()
        .filter(Column::Seq.gte(first.seq.saturating_add_unsigned(BATCH)))
        .filter(Column::Signature.is_not_null());
    let batch_end = batch_end
        .order_by_asc(Column::Seq)
        .one(transaction)
        .await?
        .map_or(last_entry, |end| Ord::min(last_entry, end.seq));
    let Some(last) = last_expired_checkpoint(transaction, retention, batch_end).await? else {
        return Ok(0);
    };
    let entries = last.abs_diff(first.seq) + 1;
    change
        .record(
            actor,
            vec![Event::AuditPurged { entries }.about(&last.to_string())],
        )
        .await?;
    delete::<Entity>(transaction, Column::Seq.lte(last)).await
}

/// These are no records, so a legal hold does not keep them.
async fn forget_transients(transaction: &DatabaseTransaction) -> Result<()> {
    delete::<session::Entity>(transaction, session::Column::ExpiresAt.lt(now())).await?;
    delete::<invitation::Entity>(transaction, invitation::Column::ExpiresAt.lt(now())).await?;
    delete::<throttle::Entity>(transaction, throttle::Column::ExpiresAt.lt(now())).await?;
    delete::<refusal::Entity>(
        transaction,
        refusal::Column::LastAt.lt(before(REFUSALS_KEPT)),
    )
    .await
    .map(drop)
}
