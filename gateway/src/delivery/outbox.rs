//! Delivers verdicts. Each connector has a lane of its own, so one dead SIEM does not slow another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sentinelsandbox_connectors::delivery::{Failure, Notice};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::connector::Connector;
use crate::http::state::AppState;
use crate::store::{JobRecord, Outcome};
use crate::support::error::UserError;

const POLL: Duration = Duration::from_millis(500);
const RENEWAL: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// A lane pauses for less than a delivery does, so that one that keeps failing cannot hold up the rest for long.
const LONGEST_LANE_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

pub async fn run(gateway: Arc<AppState>) {
    let mut lanes = JoinSet::new();
    let mut by_name: HashMap<String, AbortHandle> = HashMap::new();
    let mut was_failing = false;
    loop {
        while lanes.try_join_next().is_some() {}
        let connectors = gateway.store.connectors().await;
        if !was_failing && let Err(error) = &connectors {
            tracing::error!(
                "deliveries may wait, because the connectors cannot be read: {error:#}"
            );
        }
        was_failing = connectors.is_err();
        let connectors = connectors.unwrap_or_default();
        for connector in connectors
            .into_iter()
            .filter(|connector| connector.settings.destination.is_some())
        {
            if by_name
                .get(&connector.name)
                .is_none_or(AbortHandle::is_finished)
            {
                by_name.insert(
                    connector.name.clone(),
                    lanes.spawn(lane(Arc::clone(&gateway), connector.name)),
                );
            }
        }
        if !gateway.sleep(POLL).await {
            break;
        }
    }
    while lanes.join_next().await.is_some() {}
}

async fn lane(gateway: Arc<AppState>, name: String) {
    let mut done = gateway.jobs_done.subscribe();
    let mut pace = Pace::default();
    loop {
        done.mark_unchanged();
        let worked = match step(&gateway, &name, &mut pace).await {
            Ok(worked) => worked,
            // The connector has been removed.
            Err(error) if error.is::<UserError>() => return,
            Err(error) => {
                tracing::error!(
                    connector = name,
                    "deliveries wait, because the outbox cannot go on: {error:#}"
                );
                false
            }
        };
        if gateway.stopping.is_cancelled() || (!worked && !gateway.rest(&mut done, POLL).await) {
            return;
        }
    }
}

/// How a lane backs off from a destination that is failing.
#[derive(Default)]
struct Pace {
    failures: u32,
    /// When to go on, and the connector's revision then: new settings get a try at once.
    paused: Option<(Instant, i64)>,
}

/// Makes one try, if one is due, and says whether it did.
async fn step(gateway: &AppState, name: &str, pace: &mut Pace) -> Result<bool> {
    let connector = gateway.connectors.named(name).await?;
    if pace.paused.is_some_and(|(until, revision)| {
        Instant::now() < until && revision == connector.stored.revision
    }) {
        return Ok(false);
    }
    let grouped = connector
        .destination()
        .is_ok_and(|destination| destination.groups());
    let Some(leased) = gateway
        .store
        .claim_deliveries(&connector.stored.id, grouped)
        .await?
    else {
        return Ok(false);
    };
    let jobs = gateway.store.jobs(&leased.job_ids).await?;
    let count = |outcome| {
        gateway.metrics.deliveries.add(
            &[("connector", name), ("outcome", outcome)],
            leased.job_ids.len(),
        )
    };
    let attempts = jobs
        .iter()
        .filter_map(|job| Some(job.delivery.as_ref()?.attempts))
        .max()
        .unwrap_or(1);
    let keep_lease = async {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let _ = gateway.store.renew_deliveries(&leased).await;
        }
    };
    let result = tokio::select! {
        result = deliver(&connector, jobs, attempts > 1) => result,
        never = keep_lease => never,
    };
    let outcome = match result {
        Ok(()) => {
            tracing::info!(
                connector = name,
                verdicts = leased.job_ids.len(),
                "delivered"
            );
            count("delivered");
            *pace = Pace::default();
            Outcome::Delivered
        }
        Err(Failure::Permanent(error)) => {
            tracing::error!(
                connector = name,
                error,
                "dead letter; mend the destination, then run `deliveries resend`"
            );
            count("dead");
            Outcome::Dead(error)
        }
        Err(Failure::Retry {
            reason: error,
            after,
        }) => {
            tracing::warn!(
                connector = name,
                attempts,
                error,
                "a delivery failed and will be tried again"
            );
            let asked = after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
            count("retry");
            pace.failures += 1;
            pace.paused = Some((
                Instant::now() + backoff(pace.failures, LONGEST_LANE_PAUSE).max(asked),
                connector.stored.revision,
            ));
            Outcome::Retry {
                error,
                pause: backoff(attempts, LONGEST_PAUSE).max(asked),
            }
        }
    };
    gateway.store.record_delivery(&leased, &outcome).await?;
    Ok(true)
}

async fn deliver(
    connector: &Connector,
    jobs: Vec<JobRecord>,
    is_retry: bool,
) -> Result<(), Failure> {
    let notice = |job: JobRecord| {
        let (judgement, decided_at) = job.decision?;
        Some(Notice {
            job_id: job.id,
            connector: job.connector,
            alert_id: job.alert.id,
            origin: job.origin,
            judgement,
            decided_at,
            is_retry,
        })
    };
    let notices: Vec<_> = jobs.into_iter().filter_map(notice).collect();
    connector
        .destination()?
        .deliver(&notices, connector.client()?)
        .await
}

/// Doubles with each failure, and is shortened by up to half at random, so that retries spread out.
fn backoff(failures: u32, longest: Duration) -> Duration {
    FIRST_PAUSE
        .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
        .min(longest)
        .mul_f64(rand::random_range(0.5..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_up_to_their_cap() {
        assert!((FIRST_PAUSE * 2..=FIRST_PAUSE * 4).contains(&backoff(3, LONGEST_PAUSE)));
        assert!((LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(&backoff(u32::MAX, LONGEST_PAUSE)));
    }
}
