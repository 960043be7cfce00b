//! The queries that find what has outlived its retention. A preview counts their rows, and a purge
//! deletes them.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait, Select,
};

use crate::domain::{ApprovalState, DeliveryState, JobState, Retention};
use crate::store::db::entities::{alert, approval, audit_entry, delivery, job, raw_alert};
use crate::store::db::time::{before, now};
use crate::support::id::aged;

/// The ids of the raw alerts that may go. One stays while it is held, or a job or a request for a
/// deep run still waits for it. Such a run's artifacts then get a retention of their own.
pub fn expired_raws(retention: &Retention) -> Select<raw_alert::Entity> {
    use raw_alert::{Column, Entity};
    let own = &retention.raw_by_connector_id;
    let usual = Column::ConnectorId
        .is_not_in(own.iter().map(|(id, _)| id))
        .and(Column::Id.lt(aged(retention.raw.0)));
    let mut is_old = Condition::any().add(usual);
    let mut shortest = retention.raw.0;
    for (id, keep) in own {
        is_old = is_old.add(Column::ConnectorId.eq(id).and(Column::Id.lt(aged(keep.0))));
        shortest = shortest.min(keep.0);
    }
    let this = || Expr::col((Entity, Column::Id));
    let held = alert::Entity::find()
        .filter(Expr::col((alert::Entity, alert::Column::Id)).eq(this()))
        .filter(alert::Column::Held.eq(true));
    let until = |state: ApprovalState, time: i64| {
        approval::Column::State
            .eq(state)
            .and(approval::Column::ExpiresAt.gt(time))
    };
    let wanted = approval::Entity::find()
        .filter(Expr::col((approval::Entity, approval::Column::AlertId)).eq(this()))
        .filter(
            until(ApprovalState::Asked, now()).or(until(ApprovalState::Used, before(shortest))),
        );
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
        .filter(Expr::exists(wanted.into_query()).not())
}

/// The ids of the alerts that may go. One stays while it is held, or any of its jobs is unfinished,
/// undelivered or within its retention.
pub fn expired_alerts(retention: &Retention) -> Select<alert::Entity> {
    use alert::{Column, Entity};
    let cutoff = aged(retention.verdicts.0);
    let undelivered = delivery::Entity::find()
        .filter(
            Expr::col((delivery::Entity, delivery::Column::JobId))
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

/// The last audit entry that may go, no later than `up_to`. It is a checkpoint, so that the next
/// one's signature still covers whole entries.
pub async fn last_expired_checkpoint(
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
    let mut expired = within();
    if let Some(kept) = first_kept {
        expired = expired.filter(Column::Seq.lt(kept.seq));
    }
    Ok(expired
        .filter(Column::Signature.is_not_null())
        .order_by_desc(Column::Seq)
        .one(database)
        .await?
        .map(|last| last.seq))
}

fn jobs_of(alert: Expr) -> Select<job::Entity> {
    job::Entity::find()
        .select_only()
        .column(job::Column::Id)
        .filter(Expr::col((job::Entity, job::Column::AlertId)).eq(alert))
}
