//! The Prometheus counters of this process. `reports::metrics` adds the gauges.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// What every metric's name starts with.
pub const PREFIX: &str = "sentinelsandbox";

/// A sample's labels. The values are our own names and codes, which need no escaping.
pub type Labels = Vec<(&'static str, String)>;

/// A counter that keeps a separate count for each set of labels.
pub struct LabelledCounter(Family<Labels, Counter>);

impl LabelledCounter {
    /// Adds to the count for these labels.
    pub fn add(&self, labels: &[(&'static str, &str)], count: usize) {
        let labels: Labels = labels
            .iter()
            .map(|(name, value)| (*name, (*value).to_owned()))
            .collect();
        self.0.get_or_create(&labels).inc_by(count as u64);
    }
}

/// What this process has counted since it started.
pub struct Metrics {
    pub registry: Registry,
    pub alerts_accepted: LabelledCounter,
    pub requests_refused: LabelledCounter,
    pub records_skipped: LabelledCounter,
    pub verdicts: LabelledCounter,
    pub deliveries: LabelledCounter,
    pub model_calls: LabelledCounter,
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
            LabelledCounter(family)
        };
        Self {
            alerts_accepted: counts(
                "alerts_accepted",
                "Alerts that were answered as stored, repeats too",
            ),
            requests_refused: counts("requests_refused", "Webhooks that were turned away"),
            records_skipped: counts(
                "records_skipped",
                "Records of accepted webhooks that could not be read",
            ),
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
