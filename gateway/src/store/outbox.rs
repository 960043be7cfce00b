//! The outbox: verdicts that wait for their SIEM.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    UpdateMany,
};
use sentinelsandbox_engine::neutralise;
use serde::Serialize;

use super::entities::delivery::{ActiveModel, Column, Entity, Model};
use super::entities::job;
use super::{DeliveryState, JobState, Lock, Store, after, begin, now, time_of};
use crate::audit::{Actor, Event};
use crate::connector::StoredConnector;
use crate::support::id::new_id;

const RETRY_FOR: Duration = Duration::from_hours(72);
const LEASE: Duration = Duration::from_secs(8);

#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryRecord {
    pub job_id: String,
    pub state: DeliveryState,
    pub attempts: u32,
    pub next_attempt_at: Option<DateTime<Utc>>,
    pub delivered_at: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
}

impl From<&Model> for DeliveryRecord {
    fn from(row: &Model) -> Self {
        Self {
            job_id: row.id.clone(),
            state: row.state,
            attempts: row.attempts.unsigned_abs(),
            next_attempt_at: (row.state == DeliveryState::Pending).then(|| time_of(row.due_at)),
            delivered_at: row.delivered_at.map(time_of),
            last_error: row.last_error.clone(),
        }
    }
}

/// How one try ended.
pub enum Outcome {
    Delivered,
    Retry { error: String, pause: Duration },
    Dead(String),
}

/// Deliveries that one try holds.
pub struct Leased {
    pub job_ids: Vec<String>,
    sender: String,
}

impl Leased {
    /// Changes only those that have not passed to another try.
    fn due_in(&self, pause: Duration) -> UpdateMany<Entity> {
        let update = Entity::update_many().col_expr(Column::DueAt, Expr::value(after(pause)));
        update
            .filter(Column::Id.is_in(&self.job_ids))
            .filter(Column::Sender.eq(&self.sender))
    }
}

pub(super) fn pending(job: &job::Model) -> ActiveModel {
    Model {
        id: job.id.clone(),
        connector_id: job.connector_id.clone(),
        receipt_id: job.receipt_id.clone(),
        state: DeliveryState::Pending,
        attempts: 0,
        due_at: now(),
        sender: None,
        give_up_at: after(RETRY_FOR),
        delivered_at: None,
        last_error: None,
    }
    .into_active_model()
}

impl Store {
    /// Leases a connector's next due delivery; or, if it is `grouped`, all those of the next webhook whose jobs are done.
    pub async fn claim_deliveries(
        &self,
        connector_id: &str,
        grouped: bool,
    ) -> Result<Option<Leased>> {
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
        let next = pending()
            .filter(Column::DueAt.lte(now()))
            .apply_if(grouped.then_some(unfinished), |due, unfinished| {
                due.filter(Expr::exists(unfinished.into_query()).not())
            })
            .order_by_asc(Column::DueAt);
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
            first => Vec::from_iter(first.map(|first| first.id)),
        };
        let sender = new_id();
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(after(LEASE)))
            .col_expr(Column::Sender, Expr::value(&sender))
            .col_expr(Column::Attempts, Expr::col(Column::Attempts).add(1))
            .filter(Column::Id.is_in(&job_ids))
            .exec(&transaction)
            .await?;
        transaction.commit().await?;
        Ok((!job_ids.is_empty()).then_some(Leased { job_ids, sender }))
    }

    pub async fn renew_deliveries(&self, leased: &Leased) -> Result<()> {
        leased.due_in(LEASE).exec(&self.writer).await?;
        Ok(())
    }

    pub async fn record_delivery(&self, leased: &Leased, outcome: &Outcome) -> Result<()> {
        let (state, error, pause) = match outcome {
            Outcome::Delivered => (DeliveryState::Delivered, None, Duration::ZERO),
            Outcome::Retry { error, pause } => {
                (DeliveryState::Pending, Some(neutralise(error)), *pause)
            }
            Outcome::Dead(error) => (DeliveryState::Dead, Some(neutralise(error)), Duration::ZERO),
        };
        let change = self.change().await?;
        let held = Entity::find()
            .filter(Column::Id.is_in(&leased.job_ids))
            .filter(Column::Sender.eq(&leased.sender));
        let held = held.lock_exclusive().all(&*change).await?;
        // One that is dead already lost its connector during the try, so nothing would ever send it.
        let is_over = |delivery: &Model| {
            delivery.state == DeliveryState::Dead || delivery.give_up_at <= now()
        };
        let is_too_late = state == DeliveryState::Pending && held.iter().all(is_over);
        let state = if is_too_late {
            DeliveryState::Dead
        } else {
            state
        };
        leased
            .due_in(pause)
            .col_expr(Column::Sender, Expr::value(None::<String>))
            .col_expr(Column::State, Expr::value(state))
            .col_expr(Column::LastError, Expr::value(error))
            .col_expr(
                Column::DeliveredAt,
                Expr::value((state == DeliveryState::Delivered).then(now)),
            )
            .exec(&*change)
            .await?;
        let record = |delivery: &Model| match state {
            DeliveryState::Pending => None,
            DeliveryState::Delivered => Some(Event::Delivered.about(&delivery.id)),
            DeliveryState::Dead => Some(Event::DeliveryAbandoned.about(&delivery.id)),
        };
        change
            .commit(
                &Actor::Gateway,
                Vec::from_iter(held.iter().filter_map(record)),
            )
            .await
    }

    /// The newest deliveries in a state.
    pub async fn deliveries(
        &self,
        connector_id: &str,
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
        let deliveries = dead.exec(&*change).await?.rows_affected;
        change
            .commit(
                actor,
                [Event::DeadLettersResent { deliveries }.about(&connector.name)],
            )
            .await?;
        Ok(deliveries)
    }
}
