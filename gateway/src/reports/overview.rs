//! How things stand: verdicts over a period, the queue, and each connector's health.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use sentinelsandbox_engine::Verdict;
use serde::Serialize;
use utoipa::ToSchema;

use crate::connector::{ConnectorSettings, DestinationView, StoredConnector};
use crate::settings::Span;
use crate::store::{Health, Store};
use crate::support::error::UserError;
use crate::support::id::made_at;

const MOST_BUCKETS: u64 = 42;
const LONGEST_PERIOD: Span = Span::hours(400 * 24);
const RECENT: TimeDelta = TimeDelta::minutes(15);
const LONG_WAIT: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Counts {
    pub reproduced: i64,
    pub cleared: i64,
    /// The verdicts that leave an alert or a file to an analyst.
    pub undecided: i64,
}

impl Counts {
    pub fn total(&self) -> i64 {
        self.reproduced + self.cleared + self.undecided
    }

    fn add(&mut self, verdict: &str, jobs: i64) {
        match verdict {
            code if code == Verdict::Reproduced.code() => self.reproduced += jobs,
            code if code == Verdict::NotReproduced.code() => self.cleared += jobs,
            code if code == Verdict::FileNoFindings.code() => {}
            _ => self.undecided += jobs,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Bucket {
    pub start: DateTime<Utc>,
    #[serde(flatten)]
    pub counts: Counts,
}

/// The engine's verdicts, by the hour in which their alerts arrived. Replays and overrulings are not counted.
#[derive(Serialize, ToSchema)]
pub struct Overview {
    pub totals: Counts,
    pub by_verdict: BTreeMap<String, i64>,
    pub by_class: BTreeMap<String, Counts>,
    pub over_time: Vec<Bucket>,
    pub backlog: i64,
    pub connectors: Vec<ConnectorView>,
}

impl Overview {
    pub async fn of(store: &Store, period: Span) -> Result<Self> {
        ensure!(
            period.0 <= LONGEST_PERIOD.0,
            UserError::invalid(format!("the longest period is {LONGEST_PERIOD}"))
        );
        let hours = period.0.as_secs().div_ceil(3600).max(1);
        let bucket_hours = if hours > 14 * 24 {
            hours.div_ceil(MOST_BUCKETS * 24) * 24
        } else {
            hours.div_ceil(MOST_BUCKETS)
        };
        let (width, buckets) = (
            TimeDelta::hours(bucket_hours.try_into()?),
            i32::try_from(hours.div_ceil(bucket_hours))?,
        );
        let start = Utc::now().duration_trunc(width)? - width * (buckets - 1);

        let mut overview = Self {
            totals: Counts::default(),
            by_verdict: BTreeMap::new(),
            by_class: BTreeMap::new(),
            over_time: (0..buckets)
                .map(|n| Bucket {
                    start: start + width * n,
                    counts: Counts::default(),
                })
                .collect(),
            backlog: store.backlog().await?,
            connectors: connectors(store).await?,
        };
        for tally in store.tallies(start).await? {
            let position = usize::try_from(
                (tally.hour - start.timestamp_millis()) / width.num_milliseconds(),
            )?;
            let bucket = overview
                .over_time
                .get_mut(position)
                .map(|bucket| &mut bucket.counts);
            for counts in [
                &mut overview.totals,
                overview.by_class.entry(tally.class).or_default(),
            ]
            .into_iter()
            .chain(bucket)
            {
                counts.add(&tally.verdict, tally.jobs);
            }
            *overview.by_verdict.entry(tally.verdict).or_default() += tally.jobs;
        }
        Ok(overview)
    }
}

/// All that may be shown of a connector.
#[derive(Serialize, ToSchema)]
#[schema(as = Connector)]
pub struct ConnectorView {
    pub name: String,
    pub kind: String,
    pub path: String,
    /// Its `destination` has only a `kind` and an `address`.
    #[serde(flatten)]
    pub settings: ConnectorSettings,
    #[serde(skip)]
    pub destination: Option<DestinationView>,
    pub auth_weakness: Option<&'static str>,
    pub health: Health,
    pub is_silent: bool,
    /// What needs an admin's eye now.
    pub warnings: Vec<String>,
}

impl ConnectorView {
    fn new(stored: StoredConnector, health: Health) -> Self {
        let now = Utc::now();
        let quiet_for = (now - health.last_alert_at.unwrap_or_else(|| made_at(&stored.id)))
            .to_std()
            .unwrap_or_default();
        let silent_after = stored.settings.silent_after;
        let is_silent = !silent_after.0.is_zero() && quiet_for > silent_after.0;
        let warnings = [
            is_silent.then(|| format!("Silent for over {silent_after}")),
            (health.dead_letters > 0).then(|| "Has dead letters".to_owned()),
            health
                .last_refusal_at
                .is_some_and(|at| now - at < RECENT)
                .then(|| "Refusing requests".to_owned()),
            health
                .oldest_waiting_since
                .is_some_and(|at| now - at > LONG_WAIT)
                .then(|| "Jobs have waited over 5 minutes".to_owned()),
        ];
        let destination = stored.settings.destination_view();
        Self {
            path: stored.path(),
            auth_weakness: stored.settings.auth.weakness(),
            settings: ConnectorSettings {
                destination: destination.as_ref().map(|view| serde_json::json!(view)),
                ..stored.settings
            },
            name: stored.name,
            kind: stored.kind,
            destination,
            health,
            is_silent,
            warnings: warnings.into_iter().flatten().collect(),
        }
    }

    pub async fn of(store: &Store, stored: StoredConnector) -> Result<Self> {
        let health = store.health().await?.remove(&stored.id).unwrap_or_default();
        Ok(Self::new(stored, health))
    }
}

pub async fn connectors(store: &Store) -> Result<Vec<ConnectorView>> {
    let mut health = store.health().await?;
    let view = |stored: StoredConnector| {
        let health = health.remove(&stored.id).unwrap_or_default();
        ConnectorView::new(stored, health)
    };
    Ok(store.connectors().await?.into_iter().map(view).collect())
}
