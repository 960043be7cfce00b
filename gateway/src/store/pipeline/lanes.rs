//! Which deliveries go next to each destination.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    Select,
};

use super::outbox::{LEASE, LeasedDeliveries};
use crate::domain::{Batching, ConnectorId, DeliveryState, JobState};
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::entities::delivery::{Column, Entity, Model};
use crate::store::db::entities::{connector, job};
use crate::store::db::time::{after, before, now};
use crate::support::id::new_id;

/// The most verdicts in one digest.
const LARGEST_DIGEST: u64 = 5000;

/// The deliveries to one destination of one connector, and which of them are wanted now.
pub struct Lane<'a> {
    pub connector_id: &'a ConnectorId,
    pub destination: &'a str,
    pub batching: Batching,
    /// Whether one that has been tried before may go.
    pub takes_retries: bool,
}

impl Lane<'_> {
    fn all(&self) -> Select<Entity> {
        Entity::find()
            .filter(Column::ConnectorId.eq(self.connector_id))
            .filter(Column::Destination.eq(self.destination))
    }

    /// Those that a try holds.
    fn under_way(&self) -> Select<Entity> {
        let held = self.all().filter(Column::Sender.is_not_null());
        // The sum keeps the database from going through all that are put off, by their own index.
        held.filter(Expr::col((Entity, Column::DueAt)).add(0).gt(now()))
    }

    fn due(&self) -> Select<Entity> {
        let pending = self.all().filter(is_in_state(DeliveryState::Pending));
        let due = pending.filter(Column::DueAt.lte(now()));
        due.order_by_asc(Column::DueAt)
    }

    /// Those that are due, and whose alert has no other delivery under way. So news of a verdict
    /// never overtakes the verdict.
    fn free_to_go(&self) -> Select<Entity> {
        let busy_jobs = self.under_way().select_only().column(Column::JobId);
        let busy_alerts = job::Entity::find()
            .select_only()
            .column(job::Column::AlertId)
            .filter(job::Column::Id.in_subquery(busy_jobs.into_query()));
        let their_jobs = job::Entity::find()
            .select_only()
            .column(job::Column::Id)
            .filter(job::Column::AlertId.in_subquery(busy_alerts.into_query()));
        self.due()
            .filter(Column::JobId.not_in_subquery(their_jobs.into_query()))
    }

    /// The delivery that is to go next, if one may go now.
    async fn first(&self, database: &impl ConnectionTrait) -> Result<Option<Model>> {
        let mut next = self.free_to_go();
        if !self.takes_retries {
            next = next.filter(is_untried());
        }
        match self.batching {
            Batching::UpTo(_) => {}
            Batching::ByWebhook => {
                let its_receipt = Expr::col((job::Entity, job::Column::ReceiptId));
                let unfinished = job::Entity::find()
                    .filter(its_receipt.equals((Entity, Column::ReceiptId)))
                    .filter(job::Column::State.is_in([JobState::Queued, JobState::Running]));
                let busy_receipts = self.under_way().select_only().column(Column::ReceiptId);
                next = next
                    .filter(Expr::exists(unfinished.into_query()).not())
                    .filter(Column::ReceiptId.not_in_subquery(busy_receipts.into_query()));
            }
            Batching::Digest(period) => {
                // A delivery that has gone keeps the time of that in `due_at`.
                let recent = self
                    .all()
                    .filter(is_in_state(DeliveryState::Delivered))
                    .filter(Column::DueAt.gt(before(period)));
                if recent.one(database).await?.is_some()
                    || self.under_way().one(database).await?.is_some()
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
            Batching::UpTo(most) if most <= 1 || first.attempts > 0 => return Ok(vec![first]),
            Batching::UpTo(most) => self.free_to_go().filter(is_untried()).limit(most as u64),
            Batching::ByWebhook => {
                let its_webhook = Entity::find()
                    .filter(is_in_state(DeliveryState::Pending))
                    .filter(Column::ReceiptId.eq(first.receipt_id))
                    .order_by_asc(Column::JobId);
                let mut rows = its_webhook.all(database).await?;
                rows.retain(|row| row.destination == self.destination);
                return Ok(rows);
            }
            Batching::Digest(_) => self.due().limit(LARGEST_DIGEST),
        };
        Ok(batch.all(database).await?)
    }
}

/// The state is written into the SQL, where the database can see that an index of only such rows
/// will do. So is the number below.
fn is_in_state(state: DeliveryState) -> Expr {
    Expr::col((Entity, Column::State)).eq(Expr::Constant(state.into()))
}

fn is_untried() -> Expr {
    Expr::col((Entity, Column::Attempts)).eq(Expr::Constant(0.into()))
}

impl Store {
    /// The names of the connectors that have deliveries pending.
    pub async fn connectors_with_deliveries(&self) -> Result<Vec<String>> {
        let its_id = Expr::col((connector::Entity, connector::Column::Id));
        let pending = Entity::find()
            .filter(is_in_state(DeliveryState::Pending))
            .filter(Expr::col((Entity, Column::ConnectorId)).eq(its_id));
        let names = connector::Entity::find()
            .select_only()
            .column(connector::Column::Name)
            .filter(connector::Column::RemovedAt.is_null())
            .filter(Expr::exists(pending.into_query()));
        Ok(names.into_tuple().all(&self.lookup).await?)
    }

    /// Whether any of a lane's deliveries is still to go, now or later.
    pub async fn has_pending(&self, lane: &Lane<'_>) -> Result<bool> {
        let pending = lane.all().filter(is_in_state(DeliveryState::Pending));
        Ok(pending.one(&self.reader).await?.is_some())
    }

    /// Leases the next deliveries that go to a destination together.
    pub async fn claim_deliveries(&self, lane: &Lane<'_>) -> Result<Option<LeasedDeliveries>> {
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
}
