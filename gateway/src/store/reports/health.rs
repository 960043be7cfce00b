//! The state of each connector's queue and outbox.

use std::collections::HashMap;

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use crate::domain::{ConnectorId, DeliveryState, Health, JobId, JobState, Queue, SKIPPED_CODE};
use crate::store::db::connection::Store;
use crate::store::db::entities::{delivery, job, lane, refusal};
use crate::store::db::time::time_of;
use crate::support::id::made_at;

impl Store {
    /// How many alerts are not judged yet.
    pub async fn backlog(&self) -> Result<i64> {
        Ok(lane::Entity::find()
            .all(&self.reader)
            .await?
            .iter()
            .map(|lane| lane.backlog)
            .sum())
    }

    /// Each connector's health, by its id.
    pub async fn health(&self) -> Result<HashMap<ConnectorId, Health>> {
        let mut all: HashMap<ConnectorId, Health> = HashMap::new();
        for lane in lane::Entity::find().all(&self.reader).await? {
            let health = Health {
                last_alert_at: lane.last_alert_at.map(time_of),
                backlog: lane.backlog,
                ..Health::default()
            };
            all.insert(lane.id, health);
        }

        let oldest = job::Entity::find()
            .select_only()
            .column(job::Column::ConnectorId)
            .expr(job::Column::Id.min())
            .filter(job::is_in_state(JobState::Queued))
            .filter(job::is_in_queue(Queue::Alerts))
            .group_by(job::Column::ConnectorId);
        let oldest: Vec<(ConnectorId, JobId)> = oldest.into_tuple().all(&self.reader).await?;
        for (id, job_id) in oldest {
            all.entry(id).or_default().oldest_waiting_since = Some(made_at(&job_id));
        }

        let undelivered = delivery::Entity::find()
            .select_only()
            .columns([delivery::Column::State, delivery::Column::ConnectorId])
            .expr(delivery::Column::ConnectorId.count())
            .filter(delivery::Column::State.is_in([DeliveryState::Pending, DeliveryState::Dead]))
            .group_by(delivery::Column::State)
            .group_by(delivery::Column::ConnectorId);
        let undelivered: Vec<(DeliveryState, ConnectorId, i64)> =
            undelivered.into_tuple().all(&self.reader).await?;
        for (state, id, count) in undelivered {
            let health = all.entry(id).or_default();
            if state == DeliveryState::Dead {
                health.dead_letters = count;
            } else {
                health.pending_deliveries = count;
            }
        }

        let refused = refusal::Entity::find()
            .select_only()
            .columns([refusal::Column::ConnectorId, refusal::Column::Code])
            .expr(refusal::Column::LastAt.max())
            .group_by(refusal::Column::ConnectorId)
            .group_by(refusal::Column::Code);
        let refused: Vec<(ConnectorId, String, i64)> =
            refused.into_tuple().all(&self.reader).await?;
        for (id, code, at) in refused {
            let health = all.entry(id).or_default();
            let at = Some(time_of(at));
            if code == SKIPPED_CODE {
                health.last_skipped_at = at;
            } else {
                health.last_refusal_at = health.last_refusal_at.max(at);
            }
        }
        Ok(all)
    }
}
