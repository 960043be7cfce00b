//! Which destinations are told of a verdict, and of what is learnt later.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect};
use sentinelsandbox_engine::Priority;

use crate::domain::{Addressee, ConnectorId, DeliveryState, JobId, RETRY_FOR, ReceiptId, Urgency};
use crate::store::db::database::Transaction;
use crate::store::db::entities::delivery::{ActiveModel, Column, Entity, Model};
use crate::store::db::entities::job;
use crate::store::db::time::{after, now};
use crate::store::db::writes::insert_all;
use crate::support::id::new_id;

/// How long a verdict that could close its alert waits for its twin. It is then sent without, and
/// closes nothing.
const WAIT_FOR_TWIN: Duration = Duration::from_hours(1);

/// The deliveries of a job that has just finished.
pub fn first_deliveries(
    addressees: &[Addressee],
    job: &job::Model,
    urgency: Urgency,
    awaits_twin: bool,
) -> Vec<ActiveModel> {
    let mut rows = Vec::new();
    for addressee in addressees {
        if urgency.priority_for_filters() < addressee.min_priority {
            continue;
        }
        let mut row = pending(
            &job.id,
            &job.connector_id,
            addressee,
            job.receipt_id.clone(),
        );
        if awaits_twin && urgency.priority() <= addressee.closes_up_to {
            row.due_at = after(WAIT_FOR_TWIN);
        }
        rows.push(row.into_active_model());
    }
    rows
}

/// News of a job that has finished: its twin's answer, or an overruling.
pub struct News<'a> {
    pub connector_id: &'a ConnectorId,
    /// The job that it is about, and the urgency that this now has.
    pub about: &'a JobId,
    pub urgency: Urgency,
    /// The job whose verdict carries it.
    pub carrier: &'a JobId,
}

/// Sends news to each destination that has had the job's verdict, or whose filter it now passes. A
/// delivery that has not been tried yet carries the news itself.
pub async fn follow_up(
    transaction: &Transaction,
    addressees: &[Addressee],
    news: News<'_>,
) -> Result<()> {
    if addressees.is_empty() {
        return Ok(());
    }
    // The lock keeps a first try from starting until it can read the news.
    let earlier = Entity::find().filter(Column::JobId.eq(news.about));
    let earlier = earlier.lock_exclusive().all(transaction).await?;
    let priority = news.urgency.priority_for_filters();
    let mut rows = Vec::new();
    for addressee in addressees {
        let there: Vec<_> = earlier
            .iter()
            .filter(|row| row.destination == addressee.name)
            .collect();
        let is_wanted = !there.is_empty() || priority >= addressee.min_priority.max(Priority::Low);
        let is_on_its_way = there
            .iter()
            .any(|row| row.state == DeliveryState::Pending && row.attempts == 0);
        if is_wanted && !is_on_its_way {
            // It waits for no other job, so it has a receipt of its own.
            rows.push(
                pending(news.carrier, news.connector_id, addressee, new_id()).into_active_model(),
            );
        }
    }
    insert_all(transaction, rows).await
}

/// Ends the wait of the deliveries that meet a condition and have not been tried.
pub async fn send_now(transaction: &Transaction, condition: Expr) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::DueAt, Expr::value(now()))
        .filter(condition)
        .filter(Column::State.eq(DeliveryState::Pending))
        .filter(Column::Attempts.eq(0))
        .exec(transaction)
        .await?;
    Ok(())
}

fn pending(
    job_id: &JobId,
    connector_id: &ConnectorId,
    addressee: &Addressee,
    receipt_id: ReceiptId,
) -> Model {
    Model {
        id: new_id(),
        job_id: job_id.clone(),
        connector_id: connector_id.clone(),
        destination: addressee.name.clone(),
        receipt_id,
        state: DeliveryState::Pending,
        attempts: 0,
        due_at: now(),
        sender: None,
        give_up_at: after(RETRY_FOR),
        delivered_at: None,
        last_error: None,
    }
}
