//! A connector as it is stored: one sender's way in, and its verdicts' way back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sentinelsandbox_connectors::intake::Reading;
use sentinelsandbox_connectors::signing::SECRET_PREFIX;
use sentinelsandbox_connectors::{VENDORS, Vendor};
use sentinelsandbox_engine::Priority;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::ids::ConnectorId;
use super::route::{Addressee, DEFAULT_DESTINATION, Route};
use super::sender_auth::SenderAuth;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;
use crate::support::patch::patched;
use crate::support::values::{Network, Span};

/// How many requests a second a new connector takes.
pub const DEFAULT_RATE_LIMIT: u32 = 200;
/// How many secrets are accepted at once: the current one and the one before it.
const LIVE_SECRETS: usize = 2;
const MOST_DESTINATIONS: usize = 10;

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
    /// Whether a body's good records are taken although others cannot be read.
    pub skips_bad_records: bool,
    #[schema(value_type = Option<Object>)]
    pub destination: Option<Value>,
    /// More destinations, by name.
    #[schema(value_type = Object)]
    pub destinations: BTreeMap<String, Value>,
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
            skips_bad_records: false,
            destination: None,
            destinations: BTreeMap::new(),
        }
    }
}

impl ConnectorSettings {
    /// A copy with the keys of a JSON object applied, if the result is valid.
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
        let is_name = |name: &String| is_plain_name(name) && name != DEFAULT_DESTINATION;
        let more = &settings.destinations;
        if more.len() > MOST_DESTINATIONS || !more.keys().all(is_name) {
            return Err(UserError::Invalid(format!(
                "`destinations` has up to {MOST_DESTINATIONS}, each named with letters, digits, \
                 dashes and underscores, and none `{DEFAULT_DESTINATION}`"
            )));
        }
        for route in settings.routes()? {
            route.check_authorities()?;
        }
        Ok(settings)
    }

    /// A copy in which the destination of this name has these settings, or with `None` is gone.
    pub fn with_destination(&self, name: &str, settings: Option<Value>) -> Result<Self, UserError> {
        if name == DEFAULT_DESTINATION {
            return self.changed(&json!({"destination": settings}));
        }
        let mut destinations = self.destinations.clone();
        if let Some(settings) = settings {
            destinations.insert(name.to_owned(), settings);
        } else if destinations.remove(name).is_none() {
            return Err(UserError::Missing("destination"));
        }
        self.changed(&json!({"destinations": destinations}))
    }

    /// Each destination's name and settings.
    fn named_destinations(&self) -> impl Iterator<Item = (&str, &Value)> {
        let default = self.destination.iter().map(|it| (DEFAULT_DESTINATION, it));
        default.chain(
            self.destinations
                .iter()
                .map(|(name, it)| (name.as_str(), it)),
        )
    }

    pub fn destination_names(&self) -> Vec<&str> {
        self.named_destinations().map(|(name, _)| name).collect()
    }

    /// Everywhere that verdicts go.
    pub fn routes(&self) -> Result<Vec<Route>, UserError> {
        let route = |(name, settings): (&str, &Value)| Route::new(name, settings.clone());
        self.named_destinations().map(route).collect()
    }

    /// Which verdicts go to each destination.
    pub fn addressees(&self) -> Result<Vec<Addressee>, UserError> {
        let addressee = |(name, settings)| Addressee::new(name, settings);
        self.named_destinations().map(addressee).collect()
    }

    /// The keys whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<Name> {
        let ours = json!(self);
        let theirs = json!(other);
        let settings = ours.as_object().into_iter().flatten();
        settings
            .filter(|(key, value)| theirs[key] != **value)
            .map(|(key, _)| Name::like(key))
            .collect()
    }

    /// What may be shown of each destination.
    pub fn destination_views(&self) -> Vec<DestinationView> {
        let view = |(name, settings): (&str, &Value)| {
            let route = Route::new(name, settings.clone()).ok()?;
            let min_priority = Addressee::new(name, settings).ok()?.min_priority;
            Some(DestinationView {
                kind: settings["kind"].as_str()?.to_owned(),
                address: route.destination.address(),
                min_priority: Some(min_priority).filter(|it| *it > Priority::None),
                name: route.name,
            })
        };
        self.named_destinations().filter_map(view).collect()
    }

    /// The settings that say how a body is read.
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
    #[serde(skip)]
    pub name: String,
    pub kind: String,
    pub address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_priority: Option<Priority>,
}

/// One revision of a connector, with its secrets.
#[derive(Clone)]
pub struct StoredConnector {
    pub id: ConnectorId,
    pub name: String,
    pub kind: String,
    pub revision: i64,
    /// The secrets that are accepted, the newest first.
    pub secrets: Vec<String>,
    pub settings: ConnectorSettings,
}

impl StoredConnector {
    /// A connector with a new id and its first secret.
    pub fn new(name: &str, kind: &str, settings: ConnectorSettings) -> Result<Self, UserError> {
        if !is_plain_name(name) {
            return Err(UserError::invalid(
                "a connector's name is up to 64 letters, digits, dashes and underscores",
            ));
        }
        let name = name.to_owned();
        let kind = vendor_named(kind)?.name.to_owned();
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

    /// Makes a new secret. The one before stays live until the next rotation, unless it is revoked
    /// now.
    pub fn rotate(&mut self, revoke_old: bool) {
        self.secrets.insert(0, new_secret());
        self.secrets
            .truncate(if revoke_old { 1 } else { LIVE_SECRETS });
    }

    /// The path that its sender posts to.
    pub fn path(&self) -> String {
        format!("/v1/webhooks/{}", self.name)
    }
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_plain)
}

/// The vendor for a connector's `kind`.
pub fn vendor_named(kind: &str) -> Result<&'static Vendor, UserError> {
    sentinelsandbox_connectors::vendor(kind).ok_or_else(|| {
        let kinds: Vec<_> = VENDORS.iter().map(|vendor| vendor.name).collect();
        UserError::Invalid(format!("the kind must be one of: {}", kinds.join(", ")))
    })
}

/// A secret that survives a URL and a header unescaped: base64 with no `+`, `/` or padding.
fn new_secret() -> String {
    loop {
        let secret = BASE64_STANDARD.encode(rand::random::<[u8; 33]>());
        if !secret.contains(['+', '/']) {
            return format!("{SECRET_PREFIX}{secret}");
        }
    }
}
