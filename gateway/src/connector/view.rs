//! A connector as the API, the console and the command line show it: with its health, and without
//! its secrets.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::domain::{
    ConnectorSettings, DEFAULT_DESTINATION, DestinationView, Health, StoredConnector,
};
use crate::store::Store;
use crate::support::id::made_at;

const RECENT: TimeDelta = TimeDelta::minutes(15);
const LONG_WAIT: TimeDelta = TimeDelta::minutes(5);

/// All that may be shown of a connector.
#[derive(Serialize, ToSchema)]
#[schema(as = Connector)]
pub struct ConnectorView {
    pub name: String,
    pub kind: String,
    pub path: String,
    /// Each destination has only its `kind`, its `address` and any `min_priority`.
    #[serde(flatten)]
    pub settings: ConnectorSettings,
    #[serde(skip)]
    pub destinations: Vec<DestinationView>,
    pub auth_weakness: Option<&'static str>,
    pub health: Health,
    pub is_silent: bool,
    /// What needs an admin's eye now.
    pub warnings: Vec<String>,
}

impl ConnectorView {
    /// The view of one connector.
    pub async fn of(store: &Store, stored: StoredConnector) -> Result<Self> {
        let health = store.health().await?.remove(&stored.id).unwrap_or_default();
        Ok(Self::new(stored, health))
    }

    /// The view of every connector, by name.
    pub async fn all(store: &Store) -> Result<Vec<Self>> {
        let mut healths = store.health().await?;
        let mut views = Vec::new();
        for stored in store.connectors().await? {
            let health = healths.remove(&stored.id).unwrap_or_default();
            views.push(Self::new(stored, health));
        }
        Ok(views)
    }

    fn new(stored: StoredConnector, health: Health) -> Self {
        let now = Utc::now();
        let quiet_since = health.last_alert_at.unwrap_or_else(|| made_at(&stored.id));
        let quiet_for = (now - quiet_since).to_std().unwrap_or_default();
        let silent_after = stored.settings.silent_after;
        let is_silent = !silent_after.0.is_zero() && quiet_for > silent_after.0;
        let mut warnings = Vec::new();
        if is_silent {
            warnings.push(format!("Silent for over {silent_after}"));
        }
        if health.dead_letters > 0 {
            warnings.push("Has dead letters".to_owned());
        }
        if health.last_refusal_at.is_some_and(|at| now - at < RECENT) {
            warnings.push("Refusing requests".to_owned());
        }
        if health.last_skipped_at.is_some_and(|at| now - at < RECENT) {
            warnings.push("Skipping bad records".to_owned());
        }
        if health
            .oldest_waiting_since
            .is_some_and(|at| now - at > LONG_WAIT)
        {
            warnings.push("Jobs have waited over 5 minutes".to_owned());
        }
        let destinations = stored.settings.destination_views();
        let shown = destinations
            .iter()
            .map(|view| (view.name.clone(), json!(view)));
        let mut shown: BTreeMap<_, _> = shown.collect();
        Self {
            path: stored.path(),
            auth_weakness: stored.settings.auth.weakness(),
            settings: ConnectorSettings {
                destination: shown.remove(DEFAULT_DESTINATION),
                destinations: shown,
                ..stored.settings
            },
            name: stored.name,
            kind: stored.kind,
            destinations,
            health,
            is_silent,
            warnings,
        }
    }
}
