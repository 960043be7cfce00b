//! Prometheus metrics. Counters are this process's own; the queue's and outbox's gauges are the whole database's.

use anyhow::Result;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::judging::engine::EngineHandle;
use crate::reports::overview;
use crate::store::Store;

const PREFIX: &str = "sentinelsandbox";

/// Values are names and codes of ours, which need no escaping.
type Labels = Vec<(&'static str, String)>;

pub struct Counts(Family<Labels, Counter>);

impl Counts {
    pub fn add(&self, labels: &[(&'static str, &str)], count: usize) {
        self.0
            .get_or_create(
                &labels
                    .iter()
                    .map(|(name, value)| (*name, (*value).to_owned()))
                    .collect(),
            )
            .inc_by(count as u64);
    }
}

pub struct Metrics {
    registry: Registry,
    pub alerts_accepted: Counts,
    pub requests_refused: Counts,
    pub verdicts: Counts,
    pub deliveries: Counts,
    pub model_calls: Counts,
    pub model_seconds: Histogram,
    /// From an alert's arrival to its verdict's commit.
    pub verdict_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let verdict_seconds = Histogram::new(exponential_buckets(0.005, 3.0, 12));
        registry.register(
            "verdict_seconds",
            "Time from an alert's arrival to its verdict",
            verdict_seconds.clone(),
        );
        let model_seconds = Histogram::new(exponential_buckets(0.25, 2.0, 10));
        registry.register(
            "model_seconds",
            "Time that a call to the advisor's model took",
            model_seconds.clone(),
        );
        let mut counts = |name, help| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            Counts(family)
        };
        Self {
            alerts_accepted: counts(
                "alerts_accepted",
                "Alerts that were answered as stored, repeats too",
            ),
            requests_refused: counts("requests_refused", "Webhooks that were turned away"),
            verdicts: counts("verdicts", "Verdicts reached"),
            deliveries: counts(
                "deliveries",
                "Tries at delivering a verdict, by how they ended",
            ),
            model_calls: counts(
                "model_calls",
                "Calls to the advisor's model, by how they ended",
            ),
            model_seconds,
            verdict_seconds,
            registry,
        }
    }
}

impl Metrics {
    pub async fn render(&self, store: &Store, replayer: Option<&EngineHandle>) -> Result<String> {
        use prometheus_client::encoding::text::{encode_eof, encode_registry};
        let mut now = Registry::with_prefix(PREFIX);
        // The counters are wanted most while the database is down.
        let connectors = overview::connectors(store).await;
        now.register(
            "database_up",
            "Whether the database answers",
            ConstGauge::new(i64::from(connectors.is_ok())),
        );

        let connectors = connectors.unwrap_or_default();
        let mut by_connector = |name, help, value: fn(&overview::ConnectorView) -> i64| {
            let family = Family::<Labels, Gauge>::default();
            for view in &connectors {
                family
                    .get_or_create(&vec![("connector", view.name.clone())])
                    .set(value(view));
            }
            now.register(name, help, family);
        };
        by_connector("queue_jobs", "Jobs that are not done", |view| {
            view.health.backlog
        });
        by_connector(
            "queue_age_seconds",
            "How long the oldest queued job has waited",
            |view| {
                view.health
                    .oldest_waiting_since
                    .map_or(0, |since| (chrono::Utc::now() - since).num_seconds())
            },
        );
        by_connector(
            "deliveries_pending",
            "Verdicts that wait for their SIEM",
            |view| view.health.pending_deliveries,
        );
        by_connector(
            "dead_letters",
            "Verdicts that will not be sent until an admin resends them",
            |view| view.health.dead_letters,
        );
        by_connector(
            "connector_silent",
            "Whether nothing has arrived within `silent_after`",
            |view| view.is_silent.into(),
        );
        if let Some(replayer) = replayer {
            let (is_up, pool) = (
                replayer.engine.check().await.is_ok(),
                replayer.engine.statistics(),
            );
            now.register(
                "backend_up",
                "Whether sandboxes can be started",
                ConstGauge::new(i64::from(is_up)),
            );
            now.register(
                "sandboxes_waiting",
                "Sandboxes started ahead of need",
                ConstGauge::new(pool.sandboxes_waiting),
            );
            for (name, help, count) in [
                (
                    "sandboxes_started",
                    "Sandboxes started",
                    pool.sandboxes_started,
                ),
                (
                    "sandboxes_failed",
                    "Sandboxes that did not start, or died",
                    pool.sandboxes_failed,
                ),
                (
                    "cache_hits",
                    "Alerts answered from the verdict cache",
                    pool.cache_hits,
                ),
                (
                    "cache_misses",
                    "Alerts that were not in the verdict cache",
                    pool.cache_misses,
                ),
            ] {
                now.register(name, help, ConstCounter::new(count));
            }
        }

        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, &now)?;
        encode_eof(&mut text)?;
        Ok(text)
    }
}
