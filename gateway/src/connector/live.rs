//! A connector in use: its stored settings, with a rate limiter, an HTTP client and cached keys.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::OnceLock;

use anyhow::Result;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sentinelsandbox_connectors::Vendor;
use sentinelsandbox_connectors::delivery::{DeliveryError, Destination};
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
    pub route: Option<Route>,
    pub limiter: Option<DefaultDirectRateLimiter>,
    pub entra_keys: tokio::sync::Mutex<EntraKeys>,
    proxy: Option<Proxy>,
    client: OnceLock<Result<HttpClient, String>>,
}

impl Connector {
    /// Puts a stored connector to use. Its requests go through `proxy`, if there is one.
    pub fn new(stored: StoredConnector, proxy: Option<Proxy>) -> Result<Self, UserError> {
        Ok(Self {
            vendor: vendor_named(&stored.kind)?,
            route: stored.settings.route()?,
            limiter: NonZeroU32::new(stored.settings.rate_limit)
                .map(|rate| RateLimiter::direct(Quota::per_second(rate))),
            entra_keys: Default::default(),
            proxy,
            client: OnceLock::new(),
            stored,
        })
    }

    /// The connector's HTTP client, which is made when it is first needed.
    pub fn client(&self) -> Result<&HttpClient, DeliveryError> {
        let client = self.client.get_or_init(|| {
            let trust = self.route.as_ref().map(|route| route.trust.clone());
            HttpClient::new(&trust.unwrap_or_default(), self.proxy.as_ref())
                .map_err(|error| error.to_string())
        });
        client.as_ref().map_err(DeliveryError::retry)
    }

    /// Where its verdicts go.
    pub fn destination(&self) -> Result<&dyn Destination, DeliveryError> {
        let route = self.route.as_ref().ok_or_else(|| {
            DeliveryError::Permanent("the connector has no destination".to_owned())
        })?;
        Ok(route.destination.as_ref())
    }

    /// Checks the destination's address and credentials.
    pub async fn test_destination(&self) -> Result<(), DeliveryError> {
        self.destination()?.test(self.client()?).await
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
