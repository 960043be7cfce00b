//! How a connector's sender proves itself.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sentinelsandbox_connectors::signing::{
    ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER,
};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Connector;
use super::entra::Entra;

/// How far a signed timestamp may be from our clock, in seconds.
const TOLERANCE: f64 = 300.0;
const BETTER_WEBHOOKS_SIGNATURE: &str = "x-signature";
const BETTER_WEBHOOKS_TIMESTAMP: &str = "x-timestamp";

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case", deny_unknown_fields)]
pub enum SenderAuth {
    /// Standard Webhooks.
    Hmac,
    BetterWebhooks,
    Bearer,
    Basic,
    UrlToken,
    Entra(Entra),
}

/// Why a sender was turned away.
pub enum Refusal {
    Unproven(String),
    /// We could not check, so it may try again.
    Unavailable(String),
}

fn unproven(reason: impl Into<String>) -> Refusal {
    Refusal::Unproven(reason.into())
}

/// A body that its connector's sender is known to have sent. Only [`Credentials::cover`] makes one.
pub struct Authenticated {
    body: Vec<u8>,
    delivery_id: String,
}

impl Authenticated {
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The sender's id for this delivery; empty if its mode has none.
    pub fn delivery_id(&self) -> &str {
        &self.delivery_id
    }
}

/// What a request's head has shown. A signature still has to be checked against the body.
pub enum Credentials {
    Proven,
    Standard {
        id: String,
        timestamp: String,
        signature: String,
    },
    BetterWebhooks {
        timestamp: String,
        signature: String,
    },
}

impl SenderAuth {
    pub fn validate(&self) -> Result<(), &'static str> {
        if let Self::Entra(entra) = self {
            entra.validate()
        } else {
            Ok(())
        }
    }

    pub fn mode(&self) -> String {
        serde_json::json!(self)["mode"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// What this mode gives up beside a signature.
    pub fn weakness(&self) -> Option<&'static str> {
        match self {
            Self::Hmac | Self::BetterWebhooks => None,
            Self::Bearer | Self::Basic => {
                Some("the secret travels with each request, and the body is not signed")
            }
            Self::UrlToken => Some(
                "the secret is in the URL, which senders and proxies log, and the body is not signed",
            ),
            Self::Entra(_) => {
                Some("a token can be replayed until it expires, and the body is not signed")
            }
        }
    }
}

impl Credentials {
    /// Checks all that can be checked before the body is read.
    pub async fn from_head<'a>(
        connector: &Connector,
        header: impl Fn(&str) -> Option<&'a str>,
        url_token: Option<&str>,
        now: i64,
    ) -> Result<Self, Refusal> {
        let required = |name: &str| {
            header(name)
                .map(str::to_owned)
                .ok_or_else(|| unproven(format!("the {name} header is missing")))
        };
        let fresh = |name: &str| {
            let timestamp = required(name)?;
            let is_fresh = timestamp
                .parse::<f64>()
                .is_ok_and(|sent| (sent - now as f64).abs() <= TOLERANCE);
            let stale = || {
                unproven(format!(
                    "{name} must be Unix seconds within 5 minutes of now; check the sender's clock"
                ))
            };
            is_fresh.then_some(timestamp).ok_or_else(stale)
        };
        let authorization = |scheme: &str| {
            let credentials = header("authorization").and_then(|value| value.split_once(' '));
            let credentials = credentials
                .filter(|(given, _)| given.eq_ignore_ascii_case(scheme))
                .map(|(_, rest)| rest.trim());
            credentials.ok_or_else(|| {
                unproven(format!(
                    "this connector needs `Authorization: {scheme} ...`"
                ))
            })
        };
        let secret = |offered: &[u8]| {
            let is_live = connector
                .stored
                .secrets
                .iter()
                .any(|secret| secret.as_bytes().ct_eq(offered).into());
            is_live
                .then_some(Self::Proven)
                .ok_or_else(|| unproven("that is not this connector's secret"))
        };
        match &connector.stored.settings.auth {
            SenderAuth::Hmac => {
                let (id, timestamp, signature) = (
                    required(ID_HEADER)?,
                    fresh(TIMESTAMP_HEADER)?,
                    required(SIGNATURE_HEADER)?,
                );
                // With a dot in either, one signature would fit two ways to split the signed text.
                if id.is_empty() || id.contains('.') || timestamp.contains('.') {
                    return Err(unproven(format!(
                        "{ID_HEADER} and {TIMESTAMP_HEADER} must not be empty or hold a dot"
                    )));
                }
                Ok(Self::Standard {
                    id,
                    timestamp,
                    signature,
                })
            }
            SenderAuth::BetterWebhooks => Ok(Self::BetterWebhooks {
                timestamp: fresh(BETTER_WEBHOOKS_TIMESTAMP)?,
                signature: required(BETTER_WEBHOOKS_SIGNATURE)?,
            }),
            SenderAuth::Bearer => secret(authorization("Bearer")?.as_bytes()),
            SenderAuth::Basic => {
                let pair = BASE64_STANDARD
                    .decode(authorization("Basic")?)
                    .unwrap_or_default();
                secret(
                    pair.splitn(2, |byte| *byte == b':')
                        .nth(1)
                        .unwrap_or_default(),
                )
            }
            SenderAuth::UrlToken => secret(
                url_token
                    .ok_or_else(|| unproven("this connector needs `?token=SECRET`"))?
                    .as_bytes(),
            ),
            SenderAuth::Entra(entra) => entra
                .verify(authorization("Bearer")?, connector)
                .await
                .map(|()| Self::Proven),
        }
    }

    /// Checks a signature against the body's exact bytes, under each live secret.
    pub fn cover(self, connector: &Connector, body: Vec<u8>) -> Result<Authenticated, Refusal> {
        let mut secrets = connector.stored.secrets.iter();
        let (is_covered, delivery_id) = match self {
            Self::Proven => (true, String::new()),
            Self::Standard {
                id,
                timestamp,
                signature,
            } => (
                secrets
                    .filter_map(|secret| SigningKey::parse(secret))
                    .any(|key| key.verifies(&id, &timestamp, &body, &signature)),
                id,
            ),
            Self::BetterWebhooks {
                timestamp,
                signature,
            } => {
                let offered = hex::decode(&signature)
                    .or_else(|_| BASE64_STANDARD.decode(&signature))
                    .unwrap_or_default();
                let signs = |mac: Hmac<Sha256>| {
                    mac.chain_update(&body)
                        .chain_update(&timestamp)
                        .verify_slice(&offered)
                        .is_ok()
                };
                (
                    secrets.any(|secret| Hmac::new_from_slice(secret.as_bytes()).is_ok_and(signs)),
                    String::new(),
                )
            }
        };
        let mismatch = || {
            unproven(
                "the signature does not match; sign the exact bytes that are sent, with this connector's secret",
            )
        };
        is_covered
            .then_some(Authenticated { body, delivery_id })
            .ok_or_else(mismatch)
    }
}
