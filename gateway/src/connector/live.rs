//! A connector in use: its stored settings, with a rate limiter, HTTP clients and cached keys.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sentinelsandbox_connectors::Vendor;
use sentinelsandbox_connectors::delivery::DeliveryError;
use sentinelsandbox_connectors::intake::{Received, Unreadable};
use sentinelsandbox_engine::{Fidelity, Part, RedactedAlert};
use serde::Serialize;
use utoipa::ToSchema;

use super::entra_keys::EntraKeys;
use super::skipped::Skipped;
use crate::domain::{Route, StoredConnector, vendor_named};
use crate::support::error::UserError;
use crate::support::http_client::{HttpClient, Proxy};

/// One revision of a connector, with the state that lives as long as that revision does.
pub struct Connector {
    pub stored: StoredConnector,
    pub vendor: &'static Vendor,
    pub routes: Vec<Route>,
    pub limiter: Option<DefaultDirectRateLimiter>,
    pub entra_keys: tokio::sync::Mutex<EntraKeys>,
    proxy: Option<Proxy>,
    /// The HTTP clients that have been needed, by destination. Each trusts its own certificates.
    clients: Mutex<HashMap<String, Arc<HttpClient>>>,
}

impl Connector {
    /// Puts a stored connector to use. Its requests go through `proxy`, if there is one.
    pub fn new(stored: StoredConnector, proxy: Option<Proxy>) -> Result<Self, UserError> {
        Ok(Self {
            vendor: vendor_named(&stored.kind)?,
            routes: stored.settings.routes()?,
            limiter: NonZeroU32::new(stored.settings.rate_limit)
                .map(|rate| RateLimiter::direct(Quota::per_second(rate))),
            entra_keys: Default::default(),
            proxy,
            clients: Mutex::default(),
            stored,
        })
    }

    /// The route of this name, if it has one.
    pub fn route(&self, name: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.name == name)
    }

    /// The HTTP client for a destination, which is made when it is first needed.
    pub fn client(&self, destination: &str) -> Result<Arc<HttpClient>, DeliveryError> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(destination) {
            return Ok(Arc::clone(client));
        }
        let trust = self.route(destination).map(|route| route.trust.clone());
        let client = HttpClient::new(&trust.unwrap_or_default(), self.proxy.as_ref());
        let client = Arc::new(client.map_err(|error| DeliveryError::retry(error.to_string()))?);
        clients.insert(destination.to_owned(), Arc::clone(&client));
        Ok(client)
    }

    /// Checks each destination's address and credentials, and says what is wrong with any.
    pub async fn test_destinations(&self) -> Result<(), String> {
        if self.routes.is_empty() {
            return Err("the connector has no destination".to_owned());
        }
        let mut problems = Vec::new();
        for route in &self.routes {
            let test = async {
                route
                    .destination
                    .test(self.client(&route.name)?.as_ref())
                    .await
            };
            match test.await {
                Ok(()) => {}
                Err(problem) if self.routes.len() == 1 => problems.push(problem.to_string()),
                Err(problem) => problems.push(format!("{}: {problem}", route.name)),
            }
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(problems.join("\n"))
        }
    }

    /// The alerts in a body, and the records that were skipped if the connector skips any.
    pub fn receive(&self, body: &[u8]) -> Result<(Vec<Received>, Skipped), Unreadable> {
        let reading = self.stored.settings.reading();
        let mut skipped = Skipped::default();
        let alerts = if self.stored.settings.skips_bad_records {
            self.vendor
                .receive_readable(body, &reading, |record| skipped.add(&record))?
        } else {
            self.vendor.receive(body, &reading)?
        };
        Ok((alerts, skipped))
    }

    /// The alerts that a body would give. Nothing is stored.
    pub fn preview(&self, body: &[u8]) -> Result<Vec<Preview>, Unreadable> {
        let mut previews = Vec::new();
        let (alerts, _) = self.receive(body)?;
        for Received { alert, .. } in alerts {
            let request = alert.request.clone().unwrap_or_default();
            let parts = Part::ALL.map(|part| (part, request.fidelity_of(part)));
            previews.push(Preview {
                alert: RedactedAlert::of(&alert),
                parts: parts.into(),
                needed_to_clear: alert.missing_parts(),
            });
        }
        Ok(previews)
    }
}

/// An alert as a connector would read it.
#[derive(Serialize, ToSchema)]
pub struct Preview {
    #[schema(value_type = Object)]
    alert: RedactedAlert,
    /// How faithfully each part of the request came through.
    #[schema(value_type = Object)]
    parts: BTreeMap<Part, Fidelity>,
    #[schema(value_type = Vec<String>)]
    needed_to_clear: Vec<Part>,
}
