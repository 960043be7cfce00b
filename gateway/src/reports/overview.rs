//! How things stand: verdicts over a period, the queue, and each connector's health.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::connector::ConnectorView;
use crate::domain::{ByPriority, Counts};
use crate::store::Store;
use crate::support::error::UserError;
use crate::support::values::Span;

const MOST_BUCKETS: u64 = 42;
const LONGEST_PERIOD: Span = Span::hours(400 * 24);

/// The verdicts of one stretch of time.
#[derive(Serialize, ToSchema)]
pub struct Bucket {
    pub start: DateTime<Utc>,
    #[serde(flatten)]
    pub counts: Counts,
}

/// The verdicts that stand, by the hour in which their alerts arrived. Replays are not counted.
#[derive(Serialize, ToSchema)]
pub struct Overview {
    pub totals: Counts,
    pub by_verdict: BTreeMap<String, i64>,
    pub by_class: BTreeMap<String, Counts>,
    pub over_time: Vec<Bucket>,
    pub backlog: i64,
    /// The jobs that wait for an analyst, of any age, by priority.
    #[schema(value_type = Object)]
    pub open: ByPriority,
    pub connectors: Vec<ConnectorView>,
}

impl Overview {
    /// The overview of the period that ends now.
    pub async fn of(store: &Store, period: Span) -> Result<Self> {
        ensure!(
            period.0 <= LONGEST_PERIOD.0,
            UserError::invalid(format!("the longest period is {LONGEST_PERIOD}"))
        );
        let hours = period.0.as_secs().div_ceil(3600).max(1);
        // A period of over two weeks is counted in whole days.
        let bucket_hours = if hours > 14 * 24 {
            hours.div_ceil(MOST_BUCKETS * 24) * 24
        } else {
            hours.div_ceil(MOST_BUCKETS)
        };
        let width = TimeDelta::hours(bucket_hours.try_into()?);
        let buckets = i32::try_from(hours.div_ceil(bucket_hours))?;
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
            open: store.open_jobs().await?,
            connectors: ConnectorView::all(store).await?,
        };
        for tally in store.tallies(start).await? {
            let position = usize::try_from(
                (tally.hour - start.timestamp_millis()) / width.num_milliseconds(),
            )?;
            if let Some(bucket) = overview.over_time.get_mut(position) {
                bucket.counts.add(&tally.verdict, tally.jobs);
            }
            overview.totals.add(&tally.verdict, tally.jobs);
            let of_class = overview.by_class.entry(tally.class).or_default();
            of_class.add(&tally.verdict, tally.jobs);
            *overview.by_verdict.entry(tally.verdict).or_default() += tally.jobs;
        }
        Ok(overview)
    }
}
