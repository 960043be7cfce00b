//! A Microsoft Entra tenant's signing keys, fetched when needed and kept for a day.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use sentinelsandbox_connectors::delivery::{DeliveryError, Transport};
use serde::Deserialize;
use serde_json::Value;

use crate::domain::Entra;
use crate::support::http_client::HttpClient;

const KEYS_LAST: Duration = Duration::from_hours(24);
/// The shortest time between fetches. Anyone can name an unknown key, and so ask for one.
const FETCH_PAUSE: Duration = Duration::from_secs(30);

/// A tenant's signing keys and issuers, as last fetched.
#[derive(Default)]
pub struct EntraKeys {
    keys: Vec<Jwk>,
    pub issuers: Vec<String>,
    fetched: Option<Instant>,
    tried: Option<Instant>,
}

impl EntraKeys {
    /// The key with this id.
    pub fn get(&self, key_id: &str) -> Option<&Jwk> {
        self.keys
            .iter()
            .find(|key| key.common.key_id.as_deref() == Some(key_id))
    }

    /// Whether the keys should be fetched before a token that names this one is checked.
    pub fn need_fetching(&self, key_id: &str) -> bool {
        let are_fresh = self.fetched.is_some_and(|at| at.elapsed() < KEYS_LAST);
        if are_fresh && self.get(key_id).is_some() {
            return false;
        }
        self.tried.is_none_or(|at| at.elapsed() > FETCH_PAUSE)
    }

    /// Whether the latest fetch worked, so that a key which is missing here is not the tenant's.
    pub fn are_complete(&self) -> bool {
        self.fetched.is_some() && self.fetched >= self.tried
    }

    /// Reads the discovery documents of both token versions, which name different issuers. If that
    /// fails, the old keys stay.
    pub async fn fetch(
        &mut self,
        entra: &Entra,
        client: Result<Arc<HttpClient>, DeliveryError>,
    ) -> Result<(), DeliveryError> {
        self.tried = Some(Instant::now());
        let client = &client?;
        let login = entra.login_url.as_str().trim_end_matches('/');
        let mut keys = Vec::new();
        let mut issuers = Vec::new();
        for version in ["", "/v2.0"] {
            let url = format!(
                "{login}/{}{version}/.well-known/openid-configuration",
                entra.tenant_id
            );
            let discovery = get_json(client, &url).await?;
            if let Some(issuer) = discovery["issuer"].as_str() {
                issuers.push(issuer.to_owned());
            }
            let set = get_json(client, discovery["jwks_uri"].as_str().unwrap_or_default()).await?;
            if let Some(listed) = set["keys"].as_array() {
                keys.extend(listed.iter().filter_map(|key| Jwk::deserialize(key).ok()));
            }
        }
        self.keys = keys;
        self.issuers = issuers;
        self.fetched = Some(Instant::now());
        Ok(())
    }
}

async fn get_json(client: &HttpClient, url: &str) -> Result<Value, DeliveryError> {
    let reply = client
        .send(http::Request::get(url).body(Vec::new())?)
        .await?;
    match serde_json::from_slice(reply.body()) {
        Ok(document) if reply.status().is_success() => Ok(document),
        _ => Err(DeliveryError::retry(format!(
            "the login service answered {}",
            reply.status()
        ))),
    }
}
