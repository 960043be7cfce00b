//! Which alerts a worker takes next: some of each connector's, and the most urgent of those.

use anyhow::{Result, anyhow};
use rand::seq::SliceRandom;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use sentinelsandbox_engine::{Alert, Effort};

use super::queue::{Claimed, ClaimedJob, lease_to, unlocked};
use crate::domain::{ConnectorId, JobState, Queue, Rank, WorkerId};
use crate::store::db::connection::{Store, begin};
use crate::store::db::entities::job::{Column, Entity, effort_code, is_in_queue, is_in_state};
use crate::store::db::entities::{lane, raw_alert};
use crate::store::db::rows::by_key;
use crate::store::db::time::now;
use crate::support::large_alerts;

/// The most connectors in one claim, each of which costs a query.
const CONNECTORS_PER_CLAIM: usize = 32;

/// The connectors that had alerts due a moment ago.
pub struct Waiting(Vec<WaitingLane>);

struct WaitingLane {
    connector_id: ConnectorId,
    backlog: i64,
    /// For each effort's code, the rank of the alert that is next.
    next: [Option<Rank>; 3],
}

impl Waiting {
    /// How many alerts are not judged yet, of any effort.
    pub fn backlog(&self) -> u64 {
        self.0.iter().map(|lane| lane.backlog.unsigned_abs()).sum()
    }

    pub fn has(&self, effort: Effort) -> bool {
        self.with(effort).next().is_some()
    }

    fn with(&self, effort: Effort) -> impl Iterator<Item = (Rank, &ConnectorId)> {
        let code = effort_code(effort) as usize;
        let lanes = self.0.iter();
        lanes.filter_map(move |lane| Some((lane.next[code]?, &lane.connector_id)))
    }

    /// The connectors to take alerts of one effort from, which are drawn by lot.
    fn draw(&self, effort: Effort, most: usize) -> Vec<&ConnectorId> {
        let mut lanes = Vec::from_iter(self.with(effort));
        lanes.shuffle(&mut rand::rng());
        // Urgent alerts go first on only half of the draws, so a flood of them starves no connector.
        if rand::random() {
            lanes.sort_by_key(|(rank, _)| *rank);
        }
        lanes.into_iter().take(most).map(|(_, id)| id).collect()
    }
}

impl Store {
    /// Looks for alerts that are due. Most looks find none, and this takes no lock.
    pub async fn waiting(&self) -> Result<Waiting> {
        let mut lanes = lane::Entity::find()
            .select_only()
            .columns([lane::Column::Id, lane::Column::Backlog])
            .filter(lane::Column::Backlog.gt(0));
        for effort in [Effort::Quick, Effort::Slow, Effort::Large] {
            let next = due(Expr::col((lane::Entity, lane::Column::Id)), effort, 1);
            let rank = next.select_only().column(Column::Rank).into_query();
            lanes = lanes.expr(Expr::from(rank));
        }
        let lanes = lanes.into_tuple().all(&self.lookup).await?;
        let lane = |(connector_id, backlog, quick, slow, large)| WaitingLane {
            connector_id,
            backlog,
            next: [quick, slow, large],
        };
        Ok(Waiting(lanes.into_iter().map(lane).collect()))
    }

    /// Leases about `most` alerts of one effort, in the order in which to judge them.
    pub async fn claim(
        &self,
        worker: &WorkerId,
        waiting: &Waiting,
        effort: Effort,
        most: usize,
    ) -> Result<Vec<Claimed<Alert>>> {
        let connectors = waiting.draw(effort, most.min(CONNECTORS_PER_CLAIM));
        if connectors.is_empty() {
            return Ok(Vec::new());
        }
        let share = most.div_ceil(connectors.len());
        let transaction = begin(&self.writer, None).await?;
        let mut turns = Vec::new();
        for id in connectors {
            let next = unlocked(due(Expr::value(id), effort, share));
            turns.extend(next.all(&transaction).await?.into_iter().enumerate());
        }
        if turns.is_empty() {
            return Ok(Vec::new());
        }
        // A worker may hand back the end of its claim, so each connector's first alert comes early.
        turns.sort_by_key(|(turn, job)| (*turn, job.rank));
        let jobs = Vec::from_iter(turns.into_iter().map(|(_, job)| job));
        lease_to(worker, &transaction, &jobs).await?;
        transaction.commit().await?;

        let _turn = match effort {
            Effort::Large => Some(large_alerts::take_turn().await),
            _ => None,
        };
        let raws = raw_alert::Entity::find()
            .filter(raw_alert::Column::Id.is_in(jobs.iter().map(|job| &job.alert_id)));
        let raws = by_key(raws.all(&self.lookup).await?, |raw| &raw.id);
        let claimed = jobs.into_iter().map(|row| Claimed {
            input: match raws.get(&row.alert_id) {
                Some(raw) => self.open_raw(raw),
                None => Err(anyhow!("its raw alert is gone")),
            },
            job: ClaimedJob { row },
        });
        Ok(claimed.collect())
    }
}

/// A connector's next alerts of one effort.
fn due(connector_id: Expr, effort: Effort, most: usize) -> Select<Entity> {
    Entity::find()
        .filter(is_in_state(JobState::Queued))
        .filter(is_in_queue(Queue::Alerts))
        .filter(Expr::col((Entity, Column::ConnectorId)).eq(connector_id))
        .filter(Column::Effort.eq(effort_code(effort)))
        .filter(Column::DueAt.lte(now()))
        .order_by_asc(Column::Rank)
        .order_by_asc(Column::Id)
        .limit(most as u64)
}
