//! The outbox: verdicts that wait for their SIEM.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    Select, UpdateMany,
};
use sentinelsandbox_engine::neutralise;

use crate::audit::{Actor, Event};
use crate::domain::{
    Batching, ConnectorId, DeliveryId, DeliveryOutcome, DeliveryRecord, DeliveryState, JobId,
    JobState, RETRY_FOR, StoredConnector,
};
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::entities::delivery::{Column, Entity, Model};
use crate::store::db::entities::job;
use crate::store::db::time::{after, before, now};
use crate::support::id::new_id;

const LEASE: Duration = Duration::from_secs(8);
/// The most verdicts in one digest.
const LARGEST_DIGEST: u64 = 5000;

/// Deliveries that one try holds.
pub struct LeasedDeliveries {
    pub job_ids: Vec<JobId>,
    /// The most tries that any of them has had, this one included.
    pub attempts: u32,
    ids: Vec<DeliveryId>,
    sender: String,
}

impl LeasedDeliveries {
    /// The update that puts off those of them that have not passed to another try.
    fn due_in(&self, pause: Duration) -> UpdateMany<Entity> {
        let update = Entity::update_many().col_expr(Column::DueAt, Expr::value(after(pause)));
        update
            .filter(Column::Id.is_in(&self.ids))
            .filter(Column::Sender.eq(&self.sender))
    }
}

/// The deliveries to one destination of one connector.
struct Lane<'a> {
    connector_id: &'a ConnectorId,
    destination: &'a str,
    batching: Batching,
}

impl Lane<'_> {
    fn in_state(&self, state: DeliveryState) -> Select<Entity> {
        Entity::find()
            .filter(Column::State.eq(state))
            .filter(Column::ConnectorId.eq(self.connector_id))
            .filter(Column::Destination.eq(self.destination))
    }

    fn due(&self) -> Select<Entity> {
        let due = self
            .in_state(DeliveryState::Pending)
            .filter(Column::DueAt.lte(now()));
        due.order_by_asc(Column::DueAt)
    }

    /// The delivery that is to go next, if one may go now.
    async fn first(&self, database: &impl ConnectionTrait) -> Result<Option<Model>> {
        let mut next = self.due();
        match self.batching {
            Batching::None => {}
            Batching::ByWebhook => {
                let its_receipt = Expr::col((job::Entity, job::Column::ReceiptId));
                let unfinished = job::Entity::find()
                    .filter(its_receipt.equals((Entity, Column::ReceiptId)))
                    .filter(job::Column::State.is_in([JobState::Queued, JobState::Running]));
                next = next.filter(Expr::exists(unfinished.into_query()).not());
            }
            Batching::Digest(period) => {
                // A delivery that has gone keeps the time of that in `due_at`.
                let recent = self
                    .in_state(DeliveryState::Delivered)
                    .filter(Column::DueAt.gt(before(period)));
                let under_way = self
                    .in_state(DeliveryState::Pending)
                    .filter(Column::DueAt.gt(now()));
                let under_way = under_way.filter(Column::Sender.is_not_null());
                if recent.one(database).await?.is_some() || under_way.one(database).await?.is_some()
                {
                    return Ok(None);
                }
            }
        }
        Ok(next.one(database).await?)
    }

    /// All that go together with the first.
    async fn batch(&self, first: Model, database: &impl ConnectionTrait) -> Result<Vec<Model>> {
        let batch = match self.batching {
            Batching::None => return Ok(vec![first]),
            Batching::ByWebhook => self
                .in_state(DeliveryState::Pending)
                .filter(Column::ReceiptId.eq(first.receipt_id))
                .order_by_asc(Column::JobId),
            Batching::Digest(_) => self.due().limit(LARGEST_DIGEST),
        };
        Ok(batch.all(database).await?)
    }
}

impl Store {
    /// Leases the next deliveries that go to a connector's destination together.
    pub async fn claim_deliveries(
        &self,
        connector_id: &ConnectorId,
        destination: &str,
        batching: Batching,
    ) -> Result<Option<LeasedDeliveries>> {
        let lane = Lane {
            connector_id,
            destination,
            batching,
        };
        if lane.first(&self.reader).await?.is_none() {
            return Ok(None);
        }
        let transaction = begin(&self.writer, Some(Lock::Outbox)).await?;
        let Some(first) = lane.first(&transaction).await? else {
            return Ok(None);
        };
        let rows = lane.batch(first, &transaction).await?;
        let Some(earlier_tries) = rows.iter().map(|row| row.attempts).max() else {
            return Ok(None);
        };
        let (ids, job_ids) = rows.into_iter().map(|row| (row.id, row.job_id)).unzip();
        let leased = LeasedDeliveries {
            job_ids,
            attempts: earlier_tries.unsigned_abs() + 1,
            ids,
            sender: new_id(),
        };
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(after(LEASE)))
            .col_expr(Column::Sender, Expr::value(&leased.sender))
            .col_expr(Column::Attempts, Expr::col(Column::Attempts).add(1))
            .filter(Column::Id.is_in(&leased.ids))
            .exec(&transaction)
            .await?;
        transaction.commit().await?;
        Ok(Some(leased))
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
            .filter(Column::Id.is_in(&leased.ids))
            .filter(Column::Sender.eq(&leased.sender));
        let held = held.lock_exclusive().all(&change.transaction).await?;
        // Removing a destination during a try marks its deliveries dead. They must not become pending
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
                DeliveryState::Delivered => records.push(Event::Delivered.about(&delivery.job_id)),
                DeliveryState::Dead => {
                    records.push(Event::DeliveryAbandoned.about(&delivery.job_id))
                }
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
            .filter(Column::ConnectorId.eq(&connector.id))
            .filter(Column::Destination.is_in(connector.settings.destination_names()));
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
