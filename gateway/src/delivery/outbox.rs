//! Sends verdicts. Each connector has a lane of its own, so one dead SIEM does not slow another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sentinelsandbox_connectors::delivery::{DeliveryError, Notice};
use sentinelsandbox_engine::Priority;
use tokio::task::{AbortHandle, JoinSet};

use super::backoff::Pace;
use crate::connector::{Connector, ConnectorRegistry};
use crate::domain::{DeliveryOutcome, JobRecord, StoredConnector};
use crate::store::{LeasedDeliveries, Store};
use crate::support::error::UserError;
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

const POLL: Duration = Duration::from_millis(500);
/// How often a try that is under way extends its lease.
const RENEWAL: Duration = Duration::from_secs(2);

/// What the tasks that send verdicts share.
#[derive(Clone)]
pub struct Outbox {
    pub store: Store,
    pub connectors: Arc<ConnectorRegistry>,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
}

impl Outbox {
    /// Keeps a lane running for each connector that has a destination, until the process stops.
    pub async fn run(self) {
        let mut lanes = JoinSet::new();
        let mut by_name: HashMap<String, AbortHandle> = HashMap::new();
        let mut was_failing = false;
        loop {
            while lanes.try_join_next().is_some() {}
            let connectors = self.store.connectors().await;
            if !was_failing && let Err(error) = &connectors {
                tracing::error!(
                    "deliveries may wait, because the connectors cannot be read: {error:#}"
                );
            }
            was_failing = connectors.is_err();
            for StoredConnector { name, settings, .. } in connectors.unwrap_or_default() {
                let has_lane = by_name.get(&name).is_some_and(|lane| !lane.is_finished());
                if settings.destination.is_some() && !has_lane {
                    by_name.insert(name.clone(), lanes.spawn(self.clone().run_lane(name)));
                }
            }
            if !self.signals.sleep(POLL).await {
                break;
            }
        }
        while lanes.join_next().await.is_some() {}
    }

    /// Sends one connector's verdicts, until it is removed or the process stops.
    async fn run_lane(self, name: String) {
        let mut done = self.signals.jobs_done.subscribe();
        let mut pace = Pace::default();
        while !self.signals.stopping.is_cancelled() {
            done.mark_unchanged();
            match self.try_next(&name, &mut pace).await {
                Ok(true) => continue,
                Ok(false) => {}
                // The connector has been removed.
                Err(error) if error.is::<UserError>() => return,
                Err(error) => tracing::error!(
                    connector = name,
                    "deliveries wait, because the outbox cannot go on: {error:#}"
                ),
            }
            self.signals.wait_for(&mut done, POLL).await;
        }
    }

    /// Makes one try, if one is due, and returns whether it did.
    async fn try_next(&self, name: &str, pace: &mut Pace) -> Result<bool> {
        let connector = self.connectors.named(name).await?;
        let revision = connector.stored.revision;
        if pace.is_paused(revision) {
            return Ok(false);
        }
        let grouped = connector
            .destination()
            .is_ok_and(|destination| destination.groups());
        let Some(leased) = self
            .store
            .claim_deliveries(&connector.stored.id, grouped)
            .await?
        else {
            return Ok(false);
        };
        let jobs = self.store.jobs(&leased.job_ids).await?;
        let deliveries = jobs.iter().filter_map(|job| job.delivery.as_ref());
        let attempts = deliveries
            .map(|delivery| delivery.attempts)
            .max()
            .unwrap_or(1);
        let result = tokio::select! {
            result = deliver(&connector, jobs, attempts > 1) => result,
            never = self.keep_lease(&leased) => match never {},
        };

        let verdicts = leased.job_ids.len();
        let count = |outcome| {
            self.metrics
                .deliveries
                .add(&[("connector", name), ("outcome", outcome)], verdicts)
        };
        let outcome = match result {
            Ok(()) => {
                tracing::info!(connector = name, verdicts, "delivered");
                count("delivered");
                *pace = Pace::default();
                DeliveryOutcome::Delivered
            }
            Err(DeliveryError::Permanent(error)) => {
                tracing::error!(
                    connector = name,
                    error,
                    "dead letter; mend the destination, then run `deliveries resend`"
                );
                count("dead");
                DeliveryOutcome::Dead(error)
            }
            Err(DeliveryError::Retry {
                reason: error,
                after,
            }) => {
                tracing::warn!(
                    connector = name,
                    attempts,
                    error,
                    "a delivery failed and will be tried again"
                );
                count("retry");
                let pause = pace.back_off(revision, attempts, after);
                DeliveryOutcome::Retry { error, pause }
            }
        };
        self.store.record_delivery(&leased, &outcome).await?;
        Ok(true)
    }

    async fn keep_lease(&self, leased: &LeasedDeliveries) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(RENEWAL).await;
            // If the lease is lost, another try repeats this one, which a destination allows for.
            let _ = self.store.renew_deliveries(leased).await;
        }
    }
}

async fn deliver(
    connector: &Connector,
    jobs: Vec<JobRecord>,
    is_retry: bool,
) -> Result<(), DeliveryError> {
    let mut notices = Vec::new();
    for job in jobs {
        let may_close = job.may_close();
        if let Some((judgement, decided_at)) = job.decision {
            let priority = Priority::of(&job.alert, &judgement);
            let notice = Notice {
                job_id: job.id.to_string(),
                connector: job.connector,
                alert_id: job.alert.id,
                origin: job.origin,
                judgement,
                decided_at,
                is_retry,
            };
            let notice = notice.with_priority(priority);
            notices.push(if may_close {
                notice
            } else {
                notice.leaving_open()
            });
        }
    }
    connector
        .destination()?
        .deliver(&notices, connector.client()?)
        .await
}
