//! The page that Prometheus reads. Its counters are this process's own, and the gauges of the queue
//! and the outbox are the whole database's.

use anyhow::Result;
use chrono::Utc;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use sentinelsandbox_engine::Engine;

use crate::connector::ConnectorView;
use crate::store::Store;
use crate::support::metrics::{Labels, Metrics, PREFIX};

/// The metrics that have to be looked up, as of one moment.
pub struct Gauges(Registry);

impl Gauges {
    /// Looks them up. `engine` is absent where other processes run the sandboxes.
    pub async fn read(store: &Store, engine: Option<&Engine>) -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        // A database that is down is no error here, since that is when the counters are wanted most.
        let (takes_alerts, connectors) = tokio::join!(store.check(), ConnectorView::all(store));
        registry.register(
            "database_up",
            "Whether the database answers, and takes alerts",
            ConstGauge::new(i64::from(takes_alerts.is_ok() && connectors.is_ok())),
        );
        if let Ok(Some(disk)) = store.disk() {
            let help = "Free space on the database's disk";
            registry.register("disk_free_bytes", help, ConstGauge::new(disk.free_bytes));
        }
        if connectors.is_ok()
            && let Ok(damaged) = store.damaged_configuration().await
        {
            let help = "Connectors and settings that cannot be read";
            registry.register(
                "damaged_settings",
                help,
                ConstGauge::new(damaged.len() as u64),
            );
        }
        add_connectors(&mut registry, &connectors.unwrap_or_default());
        if let Some(engine) = engine {
            add_engine(&mut registry, engine).await;
        }
        Self(registry)
    }
}

/// Every metric, as OpenMetrics text.
pub fn render_metrics(metrics: &Metrics, gauges: &Gauges) -> Result<String> {
    let mut text = String::new();
    encode_registry(&mut text, &metrics.registry)?;
    encode_registry(&mut text, &gauges.0)?;
    encode_eof(&mut text)?;
    Ok(text)
}

fn add_connectors(registry: &mut Registry, connectors: &[ConnectorView]) {
    let mut gauge = |name, help, value: fn(&ConnectorView) -> i64| {
        let family = Family::<Labels, Gauge>::default();
        for view in connectors {
            family
                .get_or_create(&vec![("connector", view.name.clone())])
                .set(value(view));
        }
        registry.register(name, help, family);
    };
    gauge("queue_jobs", "Alerts that are not judged yet", |view| {
        view.health.backlog
    });
    gauge(
        "queue_age_seconds",
        "How long the oldest queued job has waited",
        |view| match view.health.oldest_waiting_since {
            Some(since) => (Utc::now() - since).num_seconds(),
            None => 0,
        },
    );
    gauge(
        "deliveries_pending",
        "Verdicts that wait for their SIEM",
        |view| view.health.pending_deliveries,
    );
    gauge(
        "dead_letters",
        "Verdicts that will not be sent until an admin resends them",
        |view| view.health.dead_letters,
    );
    gauge(
        "connector_silent",
        "Whether nothing has arrived within `silent_after`",
        |view| view.is_silent.into(),
    );
}

async fn add_engine(registry: &mut Registry, engine: &Engine) {
    let is_up = engine.check().await.is_ok();
    let counts = engine.statistics();
    registry.register(
        "backend_up",
        "Whether sandboxes can be started",
        ConstGauge::new(i64::from(is_up)),
    );
    registry.register(
        "sandboxes_waiting",
        "Sandboxes started ahead of need",
        ConstGauge::new(counts.sandboxes_waiting),
    );
    let mut counter = |name, help, count| registry.register(name, help, ConstCounter::new(count));
    counter(
        "sandboxes_started",
        "Sandboxes started",
        counts.sandboxes_started,
    );
    counter(
        "sandboxes_failed",
        "Sandboxes that did not start, or died",
        counts.sandboxes_failed,
    );
    counter(
        "cache_hits",
        "Alerts answered from the verdict cache",
        counts.cache_hits,
    );
    counter(
        "cache_misses",
        "Alerts that were not in the verdict cache",
        counts.cache_misses,
    );
}
