//! Checks a sender's credentials: first what the request's head shows, and then the body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sentinelsandbox_connectors::signing::{
    ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER,
};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::entra::verify_entra_token;
use super::error::{AuthError, unproven};
use crate::connector::Connector;
use crate::domain::{ConnectorId, SenderAuth};

/// How far a signed timestamp may be from our clock, in seconds.
const TOLERANCE: f64 = 300.0;
const BETTER_WEBHOOKS_SIGNATURE: &str = "x-signature";
const BETTER_WEBHOOKS_TIMESTAMP: &str = "x-timestamp";

/// A body that its connector's sender is known to have sent. Only [`Credentials::authenticate`]
/// makes one.
pub struct Authenticated {
    body: Vec<u8>,
    /// The sender's id for this delivery. It is empty if the connector's mode has none.
    delivery_id: String,
}

impl Authenticated {
    /// The exact bytes that were sent.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn into_body(self) -> Vec<u8> {
        self.body
    }

    /// The parts by which a repeat of this request is known. The body is among them, so that a
    /// sender that reuses an id loses no alert.
    pub fn identifying<'a>(&'a self, connector_id: &'a ConnectorId) -> [&'a [u8]; 3] {
        [
            connector_id.as_bytes(),
            self.delivery_id.as_bytes(),
            &self.body,
        ]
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

impl Credentials {
    /// Checks all that can be checked before the body is read.
    pub async fn from_head<'a>(
        connector: &Connector,
        header: impl Fn(&str) -> Option<&'a str>,
        url_token: Option<&str>,
        now: i64,
    ) -> Result<Self, AuthError> {
        let header: Headers = &header;
        let offered = match &connector.stored.settings.auth {
            SenderAuth::Hmac => return Self::standard(header, now),
            SenderAuth::BetterWebhooks => {
                return Ok(Self::BetterWebhooks {
                    timestamp: fresh_timestamp(header, BETTER_WEBHOOKS_TIMESTAMP, now)?,
                    signature: required(header, BETTER_WEBHOOKS_SIGNATURE)?,
                });
            }
            SenderAuth::Entra(entra) => {
                verify_entra_token(entra, authorization(header, "Bearer")?, connector).await?;
                return Ok(Self::Proven);
            }
            SenderAuth::Bearer => authorization(header, "Bearer")?.as_bytes().to_vec(),
            SenderAuth::Basic => basic_password(authorization(header, "Basic")?),
            SenderAuth::UrlToken => match url_token {
                Some(token) => token.as_bytes().to_vec(),
                None => return Err(unproven("this connector needs `?token=SECRET`")),
            },
        };
        for secret in &connector.stored.secrets {
            if secret.as_bytes().ct_eq(&offered).into() {
                return Ok(Self::Proven);
            }
        }
        Err(unproven("that is not this connector's secret"))
    }

    /// Reads the headers of Standard Webhooks.
    fn standard(header: Headers, now: i64) -> Result<Self, AuthError> {
        let id = required(header, ID_HEADER)?;
        let timestamp = fresh_timestamp(header, TIMESTAMP_HEADER, now)?;
        let signature = required(header, SIGNATURE_HEADER)?;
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

    /// Checks a signature against the body's exact bytes, under each live secret.
    pub fn authenticate(
        self,
        connector: &Connector,
        body: Vec<u8>,
    ) -> Result<Authenticated, AuthError> {
        if !connector
            .stored
            .secrets
            .iter()
            .any(|secret| self.fit(secret, &body))
        {
            return Err(unproven(
                "the signature does not match; sign the exact bytes that are sent, with this connector's secret",
            ));
        }
        let delivery_id = match self {
            Self::Standard { id, .. } => id,
            Self::Proven | Self::BetterWebhooks { .. } => String::new(),
        };
        Ok(Authenticated { body, delivery_id })
    }

    /// Whether these credentials vouch for a body, under one secret.
    fn fit(&self, secret: &str, body: &[u8]) -> bool {
        match self {
            Self::Proven => true,
            Self::Standard {
                id,
                timestamp,
                signature,
            } => SigningKey::parse(secret)
                .is_some_and(|key| key.verifies(id, timestamp, body, signature)),
            Self::BetterWebhooks {
                timestamp,
                signature,
            } => {
                let offered = hex::decode(signature)
                    .or_else(|_| BASE64_STANDARD.decode(signature))
                    .unwrap_or_default();
                let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else {
                    return false;
                };
                mac.chain_update(body)
                    .chain_update(timestamp)
                    .verify_slice(&offered)
                    .is_ok()
            }
        }
    }
}

/// Looks up one of a request's headers by name.
type Headers<'lookup, 'request> = &'lookup dyn Fn(&str) -> Option<&'request str>;

fn required(header: Headers, name: &str) -> Result<String, AuthError> {
    match header(name) {
        Some(value) => Ok(value.to_owned()),
        None => Err(unproven(format!("the {name} header is missing"))),
    }
}

/// A header's timestamp as it was written, if it is close enough to now.
fn fresh_timestamp(header: Headers, name: &str, now: i64) -> Result<String, AuthError> {
    let timestamp = required(header, name)?;
    match timestamp.parse::<f64>() {
        Ok(sent) if (sent - now as f64).abs() <= TOLERANCE => Ok(timestamp),
        _ => Err(unproven(format!(
            "{name} must be Unix seconds within 5 minutes of now; check the sender's clock"
        ))),
    }
}

/// What follows the scheme in the `Authorization` header.
fn authorization<'request>(
    header: Headers<'_, 'request>,
    scheme: &str,
) -> Result<&'request str, AuthError> {
    match header("authorization").and_then(|value| value.split_once(' ')) {
        Some((given, rest)) if given.eq_ignore_ascii_case(scheme) => Ok(rest.trim()),
        _ => Err(unproven(format!(
            "this connector needs `Authorization: {scheme} ...`"
        ))),
    }
}

/// The password in Basic credentials. It is empty if they are malformed.
fn basic_password(encoded: &str) -> Vec<u8> {
    let pair = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    match pair.iter().position(|byte| *byte == b':') {
        Some(colon) => pair[colon + 1..].to_vec(),
        None => Vec::new(),
    }
}
