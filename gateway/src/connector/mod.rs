//! A connector: one sender's way in, and its verdicts' way back.

mod entra;
pub mod playbook;
pub mod registry;
mod sender;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sentinelsandbox_connectors::delivery::{self, Destination, Failure};
use sentinelsandbox_connectors::intake::{Reading, Received, Unreadable};
use sentinelsandbox_connectors::signing::SECRET_PREFIX;
use sentinelsandbox_connectors::{VENDORS, Vendor};
use sentinelsandbox_engine::{Fidelity, Part, RedactedAlert};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use self::entra::EntraKeys;
pub use self::sender::{Authenticated, Credentials, Refusal, SenderAuth};
use crate::settings::{Network, Span};
use crate::support::error::UserError;
use crate::support::http_client::HttpClient;
use crate::support::id::new_id;
use crate::support::name::Name;
use crate::support::patch::patched;

pub const DEFAULT_RATE_LIMIT: u32 = 200;
/// The current secret and the one before it.
const LIVE_SECRETS: usize = 2;

/// What an admin can change. It holds credentials, so it is stored sealed and never printed.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectorSettings {
    #[schema(value_type = Object)]
    pub auth: SenderAuth,
    /// Requests a second; 0 is no limit.
    pub rate_limit: u32,
    /// Empty allows every address.
    pub allowed_sources: Vec<Network>,
    pub raw_retention: Option<Span>,
    /// How long without an alert before it is shown as silent; `0s` is never.
    pub silent_after: Span,
    pub field_map: BTreeMap<String, String>,
    pub preserves_text: bool,
    #[schema(value_type = Option<Object>)]
    pub destination: Option<Value>,
}

impl Default for ConnectorSettings {
    fn default() -> Self {
        Self {
            auth: SenderAuth::Hmac,
            rate_limit: DEFAULT_RATE_LIMIT,
            allowed_sources: Vec::new(),
            raw_retention: None,
            silent_after: Span::hours(24),
            field_map: Default::default(),
            preserves_text: false,
            destination: None,
        }
    }
}

impl ConnectorSettings {
    pub fn changed(&self, changes: &Value) -> Result<Self, UserError> {
        let settings = patched(self, changes)?;
        settings
            .reading()
            .validate()
            .map_err(|error| UserError::Invalid(format!("`field_map`: {error}")))?;
        settings
            .auth
            .validate()
            .map_err(|problem| UserError::Invalid(format!("`auth`: {problem}")))?;
        if let Some(route) = settings
            .destination
            .clone()
            .map(Route::new)
            .transpose()?
            .filter(|route| route.ca_pem.is_some())
        {
            HttpClient::new(route.ca_pem.as_deref(), None)
                .map_err(|error| UserError::Invalid(format!("`destination`: {error}")))?;
        }
        Ok(settings)
    }

    /// The keys whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<Name> {
        let (ours, theirs) = (json!(self), json!(other));
        let settings = ours.as_object().into_iter().flatten();
        settings
            .filter(|(key, value)| theirs[key] != **value)
            .map(|(key, _)| Name::like(key))
            .collect()
    }

    pub fn destination_view(&self) -> Option<DestinationView> {
        let settings = self.destination.as_ref()?;
        let address = Route::new(settings.clone()).ok()?.destination.address();
        Some(DestinationView {
            kind: settings["kind"].as_str()?.to_owned(),
            address,
        })
    }

    pub fn reading(&self) -> Reading {
        Reading {
            field_map: self.field_map.clone(),
            preserves_text: self.preserves_text,
        }
    }
}

/// All that may be shown of a destination.
#[derive(Serialize)]
pub struct DestinationView {
    pub kind: String,
    pub address: String,
}

#[derive(Clone)]
pub struct StoredConnector {
    pub id: String,
    pub name: String,
    pub kind: String,
    pub revision: i64,
    /// The newest first.
    pub secrets: Vec<String>,
    pub settings: ConnectorSettings,
}

impl StoredConnector {
    pub fn new(name: &str, kind: &str, settings: ConnectorSettings) -> Result<Self, UserError> {
        let is_name = (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_name {
            return Err(UserError::invalid(
                "a connector's name is up to 64 letters, digits, dashes and underscores",
            ));
        }
        let (name, kind) = (name.to_owned(), vendor(kind)?.name.to_owned());
        let mut connector = Self {
            id: new_id(),
            name,
            kind,
            revision: 0,
            secrets: Vec::new(),
            settings,
        };
        connector.rotate(false);
        Ok(connector)
    }

    /// Makes a new secret. The one before stays live until the next rotation, unless it is revoked now.
    pub fn rotate(&mut self, revoke_old: bool) {
        // Only characters that survive a URL and a header unescaped, in base64 that needs no padding.
        let secrets = std::iter::repeat_with(|| BASE64_STANDARD.encode(rand::random::<[u8; 33]>()));
        let secret = secrets
            .filter(|secret| !secret.contains(['+', '/']))
            .take(1);
        self.secrets.splice(
            0..0,
            secret.map(|secret| format!("{SECRET_PREFIX}{secret}")),
        );
        self.secrets
            .truncate(if revoke_old { 1 } else { LIVE_SECRETS });
    }

    pub fn path(&self) -> String {
        format!("/v1/webhooks/{}", self.name)
    }
}

fn vendor(kind: &str) -> Result<&'static Vendor, UserError> {
    sentinelsandbox_connectors::vendor(kind).ok_or_else(|| {
        UserError::Invalid(format!(
            "the kind must be one of: {}",
            VENDORS
                .iter()
                .map(|vendor| vendor.name)
                .collect::<Vec<_>>()
                .join(", ")
        ))
    })
}

/// A destination, and the authority that its certificate may come from.
pub struct Route {
    pub destination: Box<dyn Destination>,
    ca_pem: Option<String>,
}

impl Route {
    fn new(mut settings: Value) -> Result<Self, UserError> {
        let ca_pem = settings
            .as_object_mut()
            .and_then(|settings| settings.remove("ca_pem"))
            .filter(|pem| !pem.is_null());
        let destination = delivery::destination(settings)
            .map_err(|problem| UserError::Invalid(format!("`destination`: {problem}")))?;
        Ok(Self {
            destination,
            ca_pem: ca_pem.map(|pem| pem.as_str().unwrap_or_default().to_owned()),
        })
    }
}

/// One revision of a connector, with the state that lives as long as that revision does.
pub struct Connector {
    pub stored: StoredConnector,
    pub vendor: &'static Vendor,
    pub route: Option<Route>,
    pub limiter: Option<DefaultDirectRateLimiter>,
    entra_keys: EntraKeys,
    proxy: Option<Url>,
    client: OnceLock<Result<HttpClient, String>>,
}

impl Connector {
    pub fn new(stored: StoredConnector, proxy: Option<Url>) -> Result<Self, UserError> {
        Ok(Self {
            vendor: vendor(&stored.kind)?,
            route: stored
                .settings
                .destination
                .clone()
                .map(Route::new)
                .transpose()?,
            limiter: NonZeroU32::new(stored.settings.rate_limit)
                .map(|rate| RateLimiter::direct(Quota::per_second(rate))),
            entra_keys: EntraKeys::default(),
            proxy,
            client: OnceLock::new(),
            stored,
        })
    }

    pub fn client(&self) -> Result<&HttpClient, Failure> {
        let ca_pem = self
            .route
            .as_ref()
            .and_then(|route| route.ca_pem.as_deref());
        let client = self.client.get_or_init(|| {
            HttpClient::new(ca_pem, self.proxy.as_ref()).map_err(|error| error.to_string())
        });
        client.as_ref().map_err(Failure::retry)
    }

    pub fn destination(&self) -> Result<&dyn Destination, Failure> {
        let route = self
            .route
            .as_ref()
            .ok_or_else(|| Failure::Permanent("the connector has no destination".to_owned()))?;
        Ok(route.destination.as_ref())
    }

    pub async fn test_destination(&self) -> Result<(), Failure> {
        self.destination()?.test(self.client()?).await
    }

    pub fn preview(&self, body: &[u8]) -> Result<Vec<Preview>, Unreadable> {
        let preview = |Received { alert, .. }| {
            let request = alert.request.clone().unwrap_or_default();
            let parts = Part::ALL
                .map(|part| (part, request.fidelity_of(part)))
                .into();
            Preview {
                alert: RedactedAlert::of(&alert),
                parts,
                needed_to_clear: alert.missing_parts(),
            }
        };
        Ok(self
            .vendor
            .receive(body, &self.stored.settings.reading())?
            .into_iter()
            .map(preview)
            .collect())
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
