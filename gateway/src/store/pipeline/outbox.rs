//! The outbox: verdicts that wait for their SIEM.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    UpdateMany,
};
use sentinelsandbox_engine::neutralise;

use crate::audit::{Actor, Event};
use crate::domain::{
    ConnectorId, DeliveryOutcome, DeliveryRecord, DeliveryState, JobId, JobState, RETRY_FOR,
    StoredConnector,
};
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::entities::delivery::{ActiveModel, Column, Entity, Model};
use crate::store::db::entities::job;
use crate::store::db::time::{after, now};
use crate::support::id::new_id;

const LEASE: Duration = Duration::from_secs(8);

/// Deliveries that one try holds.
pub struct LeasedDeliveries {
    pub job_ids: Vec<JobId>,
    sender: String,
}

impl LeasedDeliveries {
    /// The update that puts off those of them that have not passed to another try.
    fn due_in(&self, pause: Duration) -> UpdateMany<Entity> {
        let update = Entity::update_many().col_expr(Column::DueAt, Expr::value(after(pause)));
        update
            .filter(Column::Id.is_in(&self.job_ids))
            .filter(Column::Sender.eq(&self.sender))
    }
}

/// A job's new delivery, which is due after a pause.
pub fn pending_delivery(job: &job::Model, pause: Duration) -> ActiveModel {
    Model {
        id: job.id.clone(),
        connector_id: job.connector_id.clone(),
        receipt_id: job.receipt_id.clone(),
        state: DeliveryState::Pending,
        attempts: 0,
        due_at: after(pause),
        sender: None,
        give_up_at: after(RETRY_FOR),
        delivered_at: None,
        last_error: None,
    }
    .into_active_model()
}

impl Store {
    /// Leases a connector's next due delivery; or, if it is `grouped`, all those of the next
    /// webhook whose jobs are done.
    pub async fn claim_deliveries(
        &self,
        connector_id: &ConnectorId,
        grouped: bool,
    ) -> Result<Option<LeasedDeliveries>> {
        let pending = || {
            Entity::find()
                .filter(Column::State.eq(DeliveryState::Pending))
                .filter(Column::ConnectorId.eq(connector_id))
        };
        let unfinished = job::Entity::find()
            .filter(
                Expr::col((job::Entity, job::Column::ReceiptId))
                    .equals((Entity, Column::ReceiptId)),
            )
            .filter(job::Column::State.is_in([JobState::Queued, JobState::Running]));
        let mut next = pending()
            .filter(Column::DueAt.lte(now()))
            .order_by_asc(Column::DueAt);
        if grouped {
            next = next.filter(Expr::exists(unfinished.into_query()).not());
        }
        if next.clone().one(&self.reader).await?.is_none() {
            return Ok(None);
        }
        let transaction = begin(&self.writer, Some(Lock::Outbox)).await?;
        let job_ids = match next.one(&transaction).await? {
            Some(first) if grouped => {
                let group = pending()
                    .filter(Column::ReceiptId.eq(first.receipt_id))
                    .order_by_asc(Column::Id);
                group
                    .select_only()
                    .column(Column::Id)
                    .into_tuple()
                    .all(&transaction)
                    .await?
            }
            Some(first) => vec![first.id],
            None => return Ok(None),
        };
        let sender: String = new_id();
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(after(LEASE)))
            .col_expr(Column::Sender, Expr::value(&sender))
            .col_expr(Column::Attempts, Expr::col(Column::Attempts).add(1))
            .filter(Column::Id.is_in(&job_ids))
            .exec(&transaction)
            .await?;
        transaction.commit().await?;
        if job_ids.is_empty() {
            return Ok(None);
        }
        Ok(Some(LeasedDeliveries { job_ids, sender }))
    }

    /// Extends a try's lease.
    pub async fn renew_deliveries(&self, leased: &LeasedDeliveries) -> Result<()> {
        leased.due_in(LEASE).exec(&self.writer).await?;
        Ok(())
    }

    /// Stores how a try ended. One that failed after its time had run out leaves dead letters.
    pub async fn record_delivery(
        &self,
        leased: &LeasedDeliveries,
        outcome: &DeliveryOutcome,
    ) -> Result<()> {
        let (state, error, pause) = match outcome {
            DeliveryOutcome::Delivered => (DeliveryState::Delivered, None, Duration::ZERO),
            DeliveryOutcome::Retry { error, pause } => {
                (DeliveryState::Pending, Some(neutralise(error)), *pause)
            }
            DeliveryOutcome::Dead(error) => {
                (DeliveryState::Dead, Some(neutralise(error)), Duration::ZERO)
            }
        };
        let change = self.change().await?;
        let held = Entity::find()
            .filter(Column::Id.is_in(&leased.job_ids))
            .filter(Column::Sender.eq(&leased.sender));
        let held = held.lock_exclusive().all(&change.transaction).await?;
        // Removing a connector during a try marks its deliveries dead. They must not become pending
        // again, since nothing would send them.
        let is_over = |delivery: &Model| {
            delivery.state == DeliveryState::Dead || delivery.give_up_at <= now()
        };
        let is_too_late = state == DeliveryState::Pending && held.iter().all(is_over);
        let state = if is_too_late {
            DeliveryState::Dead
        } else {
            state
        };
        let delivered_at = match state {
            DeliveryState::Delivered => Some(now()),
            DeliveryState::Pending | DeliveryState::Dead => None,
        };
        leased
            .due_in(pause)
            .col_expr(Column::Sender, Expr::value(None::<String>))
            .col_expr(Column::State, Expr::value(state))
            .col_expr(Column::LastError, Expr::value(error))
            .col_expr(Column::DeliveredAt, Expr::value(delivered_at))
            .exec(&change.transaction)
            .await?;
        let mut records = Vec::new();
        for delivery in &held {
            match state {
                DeliveryState::Pending => {}
                DeliveryState::Delivered => records.push(Event::Delivered.about(&delivery.id)),
                DeliveryState::Dead => records.push(Event::DeliveryAbandoned.about(&delivery.id)),
            }
        }
        change.commit(&Actor::Gateway, records).await
    }

    /// The newest deliveries in a state.
    pub async fn deliveries(
        &self,
        connector_id: &ConnectorId,
        state: DeliveryState,
        most: u64,
    ) -> Result<Vec<DeliveryRecord>> {
        let rows = Entity::find()
            .filter(Column::State.eq(state))
            .filter(Column::ConnectorId.eq(connector_id));
        Ok(rows
            .order_by_desc(Column::DueAt)
            .limit(most)
            .all(&self.reader)
            .await?
            .iter()
            .map(DeliveryRecord::from)
            .collect())
    }

    /// Gives a connector's dead letters a new run of tries, and counts them.
    pub async fn resend_dead(&self, actor: &Actor, connector: &StoredConnector) -> Result<u64> {
        let change = self.change().await?;
        let revive = Entity::update_many()
            .col_expr(Column::State, Expr::value(DeliveryState::Pending))
            .col_expr(Column::DueAt, Expr::value(now()))
            .col_expr(Column::GiveUpAt, Expr::value(after(RETRY_FOR)));
        let dead = revive
            .filter(Column::State.eq(DeliveryState::Dead))
            .filter(Column::ConnectorId.eq(&connector.id));
        let deliveries = dead.exec(&change.transaction).await?.rows_affected;
        change
            .commit(
                actor,
                [Event::DeadLettersResent { deliveries }.about(&connector.name)],
            )
            .await?;
        Ok(deliveries)
    }
}
