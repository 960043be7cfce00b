//! Sends verdicts. Each destination has a lane of its own, so one that is dead does not slow another.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio::task::{AbortHandle, JoinSet};

use super::courier::Courier;
use super::lane::run_lane;

const POLL: Duration = Duration::from_millis(500);

/// The lanes that run, by the names of their connector and destination. A lane ends when it has
/// nothing left to send, so a connector that is idle costs nothing.
#[derive(Default)]
struct Lanes {
    tasks: JoinSet<()>,
    by_name: HashMap<(String, String), AbortHandle>,
}

/// Starts a lane wherever deliveries wait, until the process stops.
pub async fn run_outbox(courier: Courier) {
    let mut done = courier.signals.jobs_done.subscribe();
    let mut lanes = Lanes::default();
    let mut was_failing = false;
    loop {
        done.mark_unchanged();
        let started = lanes.start_missing(&courier).await;
        if !was_failing && let Err(error) = &started {
            tracing::error!("some deliveries wait: {error:#}");
        }
        was_failing = started.is_err();
        if !courier.signals.wait_for(&mut done, POLL).await {
            break;
        }
    }
    while lanes.tasks.join_next().await.is_some() {}
}

impl Lanes {
    /// A connector that cannot be read gives the error, and keeps no other from its lanes.
    async fn start_missing(&mut self, courier: &Courier) -> Result<()> {
        while self.tasks.try_join_next().is_some() {}
        self.by_name.retain(|_, lane| !lane.is_finished());
        let mut outcome = Ok(());
        for name in courier.store.connectors_with_deliveries().await? {
            let connector = match courier.connectors.named(&name).await {
                Ok(connector) => connector,
                Err(error) => {
                    outcome = Err(error);
                    continue;
                }
            };
            for route in &connector.routes {
                let start = || run_lane(courier.clone(), name.clone(), route.name.clone());
                let lane = self.by_name.entry((name.clone(), route.name.clone()));
                lane.or_insert_with(|| self.tasks.spawn(start()));
            }
        }
        outcome
    }
}
