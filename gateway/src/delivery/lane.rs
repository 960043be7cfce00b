//! One destination's lane. It has several tries under way at once, so that a verdict which fails or
//! hangs delays only itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;

use super::backoff::{Pace, Tried};
use super::courier::Courier;
use super::subjects::Subjects;
use crate::store::Lane;
use crate::support::error::UserError;

const POLL: Duration = Duration::from_millis(500);
const TRIES_AT_ONCE: usize = 32;
/// A retry starts only while fewer tries than this are under way, so new verdicts always have room.
const RETRIES_AT_ONCE: usize = TRIES_AT_ONCE / 2;
/// A further try starts only if none ends in this time. A destination that answers quickly thus gets
/// few at once, and a crash repeats few.
const STAGGER: Duration = Duration::from_millis(15);

struct Sender {
    courier: Courier,
    connector: String,
    destination: String,
    pace: Pace,
    subjects: Arc<Subjects>,
    tries: JoinSet<Tried>,
}

/// What a lane found when it looked for its next try.
enum Look {
    Started,
    NothingDue,
    /// It has nothing left to send, or its destination has been removed.
    Over,
}

/// Sends one connector's verdicts to one destination, until there are none or the process stops.
pub async fn run_lane(courier: Courier, connector: String, destination: String) {
    let signals = courier.signals.clone();
    let mut done = signals.jobs_done.subscribe();
    let mut sender = Sender {
        courier,
        connector,
        destination,
        pace: Pace::default(),
        subjects: Arc::default(),
        tries: JoinSet::new(),
    };
    while !signals.stopping.is_cancelled() {
        done.mark_unchanged();
        let pause = match sender.start_next().await {
            Ok(Look::Started) => STAGGER,
            Ok(Look::NothingDue) => POLL,
            Ok(Look::Over) => break,
            Err(error) => {
                let connector = &sender.connector;
                tracing::error!(
                    connector,
                    "deliveries wait, because the outbox cannot go on: {error:#}"
                );
                POLL
            }
        };
        tokio::select! {
            Some(Ok(tried)) = sender.tries.join_next() => sender.pace.note(&tried),
            _ = signals.wait_for(&mut done, pause) => {}
        }
        while let Some(Ok(tried)) = sender.tries.try_join_next() {
            sender.pace.note(&tried);
        }
    }
    while sender.tries.join_next().await.is_some() {}
}

impl Sender {
    async fn start_next(&mut self) -> Result<Look> {
        let connector = match self.courier.connectors.named(&self.connector).await {
            Err(error) if error.is::<UserError>() => return Ok(Look::Over),
            connector => connector?,
        };
        let mut routes = connector.routes.iter();
        let Some(position) = routes.position(|route| route.name == self.destination) else {
            return Ok(Look::Over);
        };
        self.pace.follow(connector.stored.revision);
        if self.tries.len() >= TRIES_AT_ONCE || self.pace.holds_all() {
            return Ok(Look::NothingDue);
        }
        let lane = Lane {
            connector_id: &connector.stored.id,
            destination: &self.destination,
            batching: connector.routes[position].batching(),
            takes_retries: self.tries.len() < RETRIES_AT_ONCE && !self.pace.holds_retries(),
        };
        let store = &self.courier.store;
        let Some(leased) = store.claim_deliveries(&lane).await? else {
            let is_over = self.tries.is_empty() && !store.has_pending(&lane).await?;
            return Ok(if is_over {
                Look::Over
            } else {
                Look::NothingDue
            });
        };
        let (courier, subjects) = (self.courier.clone(), Arc::clone(&self.subjects));
        self.tries.spawn(async move {
            let route = &connector.routes[position];
            courier
                .try_once(&connector, route, &leased, &subjects)
                .await
        });
        Ok(Look::Started)
    }
}
