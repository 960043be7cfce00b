//! The outbox: verdicts that wait for their SIEM.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, UpdateMany};
use sentinelsandbox_engine::neutralise;

use crate::audit::{Actor, Event};
use crate::domain::{
    ConnectorId, DeliveryId, DeliveryOutcome, DeliveryRecord, DeliveryState, JobId, RETRY_FOR,
    StoredConnector,
};
use crate::store::db::connection::Store;
use crate::store::db::entities::delivery::{Column, Entity, Model};
use crate::store::db::time::{after, now};

pub(super) const LEASE: Duration = Duration::from_secs(8);

/// Deliveries that one try holds.
pub struct LeasedDeliveries {
    pub job_ids: Vec<JobId>,
    /// The most tries that any of them has had, this one included.
    pub attempts: u32,
    pub(super) ids: Vec<DeliveryId>,
    pub(super) sender: String,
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

impl Store {
    /// Extends a try's lease.
    pub async fn renew_deliveries(&self, leased: &LeasedDeliveries) -> Result<()> {
        leased.due_in(LEASE).exec(&self.urgent_writer).await?;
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
