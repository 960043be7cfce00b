//! Deletes one batch of each kind of row that has outlived its retention.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use super::expiry::{expired_alerts, expired_raws, last_expired_checkpoint};
use crate::audit::{Actor, Event};
use crate::domain::{AlertId, Retention};
use crate::store::audit::Change;
use crate::store::db::database::Transaction;
use crate::store::db::entities::{
    advice, alert, approval, audit_entry, campaign, chunk, delivery, file, invitation, job,
    listing, note, raw_alert, receipt, refusal, rule_site, session, sighting, throttle,
    twin_replay, verdict,
};
use crate::store::db::rows::{ROWS_PER_STATEMENT, delete_where};
use crate::store::db::time::{before, now};
use crate::store::reports::tallies::forget_tallies;
use crate::support::id::aged;

/// The most rows of one kind in a batch. A batch holds the write lock, and must not hold up intake
/// for long.
pub const PURGE_BATCH: u64 = ROWS_PER_STATEMENT as u64;
const REFUSALS_KEPT: Duration = Duration::from_hours(7 * 24);

/// Deletes those of these raw alerts that may still go, and counts them.
pub async fn purge_raws(
    transaction: &Transaction,
    retention: &Retention,
    ids: Vec<AlertId>,
) -> Result<u64> {
    let batch = expired_raws(retention)
        .filter(raw_alert::Column::Id.is_in(ids))
        .into_query();
    delete_where::<raw_alert::Entity>(transaction, raw_alert::Column::Id.in_subquery(batch)).await
}

/// Deletes a batch of expired alerts, and counts them.
pub async fn purge_alerts(transaction: &Transaction, retention: &Retention) -> Result<u64> {
    let ids: Vec<AlertId> = expired_alerts(retention)
        .limit(PURGE_BATCH)
        .into_tuple()
        .all(transaction)
        .await?;
    delete_alerts(transaction, ids).await
}

/// Deletes these alerts with all that hangs on them, and counts them.
pub async fn delete_alerts(transaction: &Transaction, ids: Vec<AlertId>) -> Result<u64> {
    let jobs = || {
        job::Entity::find()
            .select_only()
            .column(job::Column::Id)
            .filter(job::Column::AlertId.is_in(&ids))
            .into_query()
    };
    delete_where::<verdict::Entity>(transaction, verdict::Column::Id.in_subquery(jobs())).await?;
    delete_where::<listing::Entity>(transaction, listing::Column::Id.in_subquery(jobs())).await?;
    delete_where::<delivery::Entity>(transaction, delivery::Column::JobId.in_subquery(jobs()))
        .await?;
    delete_where::<rule_site::Entity>(transaction, rule_site::Column::JobId.in_subquery(jobs()))
        .await?;
    delete_where::<advice::Entity>(transaction, advice::Column::JobId.in_subquery(jobs())).await?;
    delete_where::<note::Entity>(transaction, note::Column::JobId.in_subquery(jobs())).await?;
    delete_where::<twin_replay::Entity>(transaction, twin_replay::Column::AlertId.is_in(&ids))
        .await?;
    delete_where::<approval::Entity>(transaction, approval::Column::AlertId.is_in(&ids)).await?;
    delete_where::<sighting::Entity>(transaction, sighting::Column::AlertId.is_in(&ids)).await?;
    delete_where::<job::Entity>(transaction, job::Column::AlertId.is_in(&ids)).await?;
    delete_where::<chunk::Entity>(transaction, chunk::Column::AlertId.is_in(&ids)).await?;
    delete_where::<file::Entity>(transaction, file::Column::Id.is_in(&ids)).await?;
    delete_where::<raw_alert::Entity>(transaction, raw_alert::Column::Id.is_in(&ids)).await?;
    delete_where::<alert::Entity>(transaction, alert::Column::Id.is_in(&ids)).await
}

/// Deletes old tallies, and the receipts and campaigns whose jobs are gone. It counts the last two.
pub async fn purge_leftovers(transaction: &Transaction, retention: &Retention) -> Result<u64> {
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
    forget_tallies(transaction, retention.verdicts.0).await?;
    let receipts = receipts.limit(PURGE_BATCH).into_query();
    let campaigns = campaigns.limit(PURGE_BATCH).into_query();
    let receipts =
        delete_where::<receipt::Entity>(transaction, receipt::Column::Id.in_subquery(receipts))
            .await?;
    let campaigns =
        delete_where::<campaign::Entity>(transaction, campaign::Column::Id.in_subquery(campaigns))
            .await?;
    Ok(receipts + campaigns)
}

/// Deletes the oldest audit entries, no later than `last_entry`, and counts them.
pub async fn purge_audit(
    change: &Change<'_>,
    actor: &Actor,
    retention: &Retention,
    last_entry: i64,
) -> Result<u64> {
    use audit_entry::{Column, Entity};
    let transaction: &Transaction = &change.transaction;
    let Some(first) = Entity::find()
        .order_by_asc(Column::Seq)
        .one(transaction)
        .await?
    else {
        return Ok(0);
    };
    let batch_end = Entity::find()
        .filter(Column::Seq.gte(first.seq.saturating_add_unsigned(PURGE_BATCH)))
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
            vec![Event::AuditPurged { entries }.about(last.to_string())],
        )
        .await?;
    delete_where::<Entity>(transaction, Column::Seq.lte(last)).await
}

/// Deletes expired sessions, links, throttles and refusals. They are not records, so a legal hold
/// does not keep them.
pub async fn forget_transients(transaction: &Transaction) -> Result<()> {
    delete_where::<session::Entity>(transaction, session::Column::ExpiresAt.lt(now())).await?;
    delete_where::<invitation::Entity>(transaction, invitation::Column::ExpiresAt.lt(now()))
        .await?;
    delete_where::<throttle::Entity>(transaction, throttle::Column::ExpiresAt.lt(now())).await?;
    delete_where::<refusal::Entity>(
        transaction,
        refusal::Column::LastAt.lt(before(REFUSALS_KEPT)),
    )
    .await?;
    Ok(())
}
