//! One try at a delivery: it reads the verdicts, sends them, and stores how that went.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sentinelsandbox_connectors::delivery::{DeliveryError, Notice};
use url::Url;

use super::backoff::{Tried, pause_after};
use super::notices::notice_of;
use super::subjects::Subjects;
use crate::connector::{Connector, ConnectorRegistry};
use crate::domain::{Batching, DeliveryOutcome, JobRecord, Route};
use crate::store::{Damaged, LeasedDeliveries, Store};
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

/// How often a try that is under way extends its lease.
const RENEWAL: Duration = Duration::from_secs(2);
/// How many whole jobs are in memory at a time, however many make one digest.
const READ_TOGETHER: usize = 200;

/// What the tasks that send verdicts share.
#[derive(Clone)]
pub struct Courier {
    pub store: Store,
    pub connectors: Arc<ConnectorRegistry>,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
    /// Where links to jobs lead.
    pub public_url: Option<Url>,
}

impl Courier {
    /// Makes one try. If the database fails, the lease runs out, and another try repeats this one.
    pub(super) async fn try_once(
        &self,
        connector: &Connector,
        route: &Route,
        leased: &LeasedDeliveries,
        subjects: &Subjects,
    ) -> Tried {
        let work = async {
            let sent = tokio::select! {
                sent = self.send(connector, route, leased, subjects) => sent?,
                never = self.keep_lease(leased) => match never {},
            };
            let (outcome, tried) = self.outcome_of(sent, connector, route, leased);
            self.store.record_delivery(leased, &outcome).await?;
            anyhow::Ok(tried)
        };
        work.await.unwrap_or_else(|error| {
            let connector = &connector.stored.name;
            tracing::error!(connector, "a delivery will be tried again: {error:#}");
            Tried::Failed { asked: None }
        })
    }

    /// Reads the leased jobs and sends them. The outer error is the database's.
    async fn send(
        &self,
        connector: &Connector,
        route: &Route,
        leased: &LeasedDeliveries,
        subjects: &Subjects,
    ) -> Result<Result<(), DeliveryError>> {
        let notices = match self.notices(route, leased).await {
            Err(error) if error.is::<Damaged>() => {
                return Ok(Err(DeliveryError::Permanent(error.to_string())));
            }
            notices => notices?,
        };
        let wanted = notices
            .iter()
            .filter_map(|notice| route.destination.subject(notice));
        let _hold = subjects.hold(wanted.collect()).await;
        Ok(match connector.client(&route.name) {
            Ok(client) => route.destination.deliver(&notices, client.as_ref()).await,
            Err(failure) => Err(failure),
        })
    }

    async fn notices(&self, route: &Route, leased: &LeasedDeliveries) -> Result<Vec<Notice>> {
        let mut notices = Vec::new();
        for ids in leased.job_ids.chunks(READ_TOGETHER) {
            // A digest can do without a damaged job. An incident must not be closed without one.
            let jobs = match route.batching() {
                Batching::Digest(_) => self.store.readable_jobs(ids).await?,
                Batching::UpTo(_) | Batching::ByWebhook => self.store.jobs(ids).await?,
            };
            let followed_up = self.store.followed_up(ids).await?;
            for job in jobs {
                let replayed = self.first_job_behind(&job).await?;
                let public_url = self.public_url.as_ref();
                let mut notice = notice_of(&job, replayed.as_ref(), &route.name, public_url);
                // A verdict that is sent late must not close what a later job has confirmed.
                if followed_up.contains(&job.id) {
                    notice = notice.map(Notice::leaving_open);
                }
                notices.extend(notice);
            }
        }
        Ok(notices)
    }

    /// The alert's first job, if this one is a later one. Only that can have closed the alert.
    async fn first_job_behind(&self, job: &JobRecord) -> Result<Option<JobRecord>> {
        let mut first = None;
        let mut parent_id = job.parent_id.clone();
        while let Some(id) = parent_id {
            first = self.store.jobs(&[id]).await?.pop();
            parent_id = first.as_ref().and_then(|it| it.parent_id.clone());
        }
        Ok(first)
    }

    /// Logs and counts a try, and says what it means for its deliveries and for its lane.
    fn outcome_of(
        &self,
        sent: Result<(), DeliveryError>,
        connector: &Connector,
        route: &Route,
        leased: &LeasedDeliveries,
    ) -> (DeliveryOutcome, Tried) {
        let (connector, destination) = (connector.stored.name.as_str(), &route.name);
        let (verdicts, attempts) = (leased.job_ids.len(), leased.attempts);
        let count = |outcome| {
            let labels = [("connector", connector), ("outcome", outcome)];
            self.metrics.deliveries.add(&labels, verdicts);
        };
        // One verdict may have spoilt a batch for the others, so each gets a try by itself.
        let is_batch = verdicts > 1 && matches!(route.batching(), Batching::UpTo(_));
        let (error, asked) = match sent {
            Ok(()) => {
                tracing::info!(connector, destination, verdicts, "delivered");
                count("delivered");
                return (DeliveryOutcome::Delivered, Tried::Answered);
            }
            Err(DeliveryError::Permanent(error)) if !is_batch => {
                let remedy = "mend the destination, then run `deliveries resend`";
                tracing::error!(connector, destination, error, "dead letter; {remedy}");
                count("dead");
                return (DeliveryOutcome::Dead(error), Tried::Answered);
            }
            Err(DeliveryError::Permanent(error)) => (error, None),
            Err(DeliveryError::Retry { reason, after }) => (reason, after),
        };
        tracing::warn!(
            connector,
            destination,
            attempts,
            error,
            "a delivery failed and will be tried again"
        );
        count("retry");
        let pause = pause_after(attempts, asked);
        (
            DeliveryOutcome::Retry { error, pause },
            Tried::Failed { asked },
        )
    }

    async fn keep_lease(&self, leased: &LeasedDeliveries) -> Infallible {
        loop {
            tokio::time::sleep(RENEWAL).await;
            // If the lease is lost, another try repeats this one, which a destination allows for.
            let _ = self.store.renew_deliveries(leased).await;
        }
    }
}
