//! Sends verdicts. Each destination has a lane of its own, so one that is dead does not slow another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sentinelsandbox_connectors::delivery::{DeliveryError, Notice};
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

use super::backoff::Pace;
use super::notices::notice_of;
use crate::connector::{Connector, ConnectorRegistry};
use crate::domain::{DeliveryOutcome, JobRecord, Route, StoredConnector};
use crate::store::{LeasedDeliveries, Store};
use crate::support::error::UserError;
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

const POLL: Duration = Duration::from_millis(500);
/// How often a try that is under way extends its lease.
const RENEWAL: Duration = Duration::from_secs(2);
/// How many whole jobs are in memory at a time, however many make one digest.
const READ_TOGETHER: usize = 200;

/// What the tasks that send verdicts share.
#[derive(Clone)]
pub struct Outbox {
    pub store: Store,
    pub connectors: Arc<ConnectorRegistry>,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
    /// Where links to jobs lead.
    pub public_url: Option<Url>,
}

impl Outbox {
    /// Keeps a lane running for each destination of each connector, until the process stops.
    pub async fn run(self) {
        let mut lanes = JoinSet::new();
        let mut by_name: HashMap<(String, String), AbortHandle> = HashMap::new();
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
                for destination in settings.destination_names() {
                    let key = (name.clone(), destination.to_owned());
                    if by_name.get(&key).is_none_or(AbortHandle::is_finished) {
                        let lane = self.clone().run_lane(name.clone(), destination.to_owned());
                        by_name.insert(key, lanes.spawn(lane));
                    }
                }
            }
            if !self.signals.sleep(POLL).await {
                break;
            }
        }
        while lanes.join_next().await.is_some() {}
    }

    /// Sends one connector's verdicts to one destination, until either is removed or the process stops.
    async fn run_lane(self, name: String, destination: String) {
        let mut done = self.signals.jobs_done.subscribe();
        let mut pace = Pace::default();
        while !self.signals.stopping.is_cancelled() {
            done.mark_unchanged();
            match self.try_next(&name, &destination, &mut pace).await {
                Ok(true) => continue,
                Ok(false) => {}
                // It has been removed.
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
    async fn try_next(&self, name: &str, destination: &str, pace: &mut Pace) -> Result<bool> {
        let connector = self.connectors.named(name).await?;
        let revision = connector.stored.revision;
        if pace.is_paused(revision) {
            return Ok(false);
        }
        let route = connector
            .route(destination)
            .ok_or(UserError::Missing("destination"))?;
        let claim =
            self.store
                .claim_deliveries(&connector.stored.id, destination, route.batching());
        let Some(leased) = claim.await? else {
            return Ok(false);
        };
        let attempts = leased.attempts;
        let result = tokio::select! {
            result = self.deliver(&connector, route, &leased) => result?,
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
                tracing::info!(connector = name, destination, verdicts, "delivered");
                count("delivered");
                *pace = Pace::default();
                DeliveryOutcome::Delivered
            }
            Err(DeliveryError::Permanent(error)) => {
                tracing::error!(
                    connector = name,
                    destination,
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
                    destination,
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

    /// Reads the leased jobs and sends them. The outer error is a failure to read them.
    async fn deliver(
        &self,
        connector: &Connector,
        route: &Route,
        leased: &LeasedDeliveries,
    ) -> Result<Result<(), DeliveryError>> {
        let mut notices: Vec<Notice> = Vec::new();
        for ids in leased.job_ids.chunks(READ_TOGETHER) {
            for job in self.store.jobs(ids).await? {
                let replayed = self.first_job_behind_overruling(&job).await?;
                let public_url = self.public_url.as_ref();
                notices.extend(notice_of(&job, replayed.as_ref(), &route.name, public_url));
            }
        }
        Ok(match connector.client(&route.name) {
            Ok(client) => route.destination.deliver(&notices, client.as_ref()).await,
            Err(failure) => Err(failure),
        })
    }

    /// The alert's first job, if this one is an overruled replay. Only that can have closed the alert.
    async fn first_job_behind_overruling(&self, job: &JobRecord) -> Result<Option<JobRecord>> {
        let mut first = None;
        let mut parent_id = job.parent_id.clone().filter(|_| job.overruling.is_some());
        while let Some(id) = parent_id {
            first = self.store.jobs(&[id]).await?.pop();
            parent_id = first.as_ref().and_then(|it| it.parent_id.clone());
        }
        Ok(first)
    }

    async fn keep_lease(&self, leased: &LeasedDeliveries) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(RENEWAL).await;
            // If the lease is lost, another try repeats this one, which a destination allows for.
            let _ = self.store.renew_deliveries(leased).await;
        }
    }
}
