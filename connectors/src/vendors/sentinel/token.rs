//! Gets tokens for Azure Resource Manager, by client secret or by managed identity, and keeps each
//! until it nears its expiry.

use std::time::{Duration, Instant};

use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::form_urlencoded;

use crate::delivery::Segment;
use crate::delivery::{self, Address, DeliveryError, NoProxy, Reply, Request, Transport};
use crate::record::JsonFields;

/// How long before its expiry a token is renewed.
const MARGIN: Duration = Duration::from_secs(300);
/// The most seconds for which a token is kept, whatever its grant says.
const LONGEST_LIFETIME: i64 = 86_400;

/// Entra's error codes, and their causes in our words.
const ENTRA_ERRORS: [(&str, &str); 5] = [
    (
        "7000215",
        "`client_secret` is wrong: give the secret's value, not its id",
    ),
    ("7000222", "`client_secret` has expired"),
    (
        "700016",
        "the tenant has no application with this `client_id`",
    ),
    ("90002", "no tenant has this `tenant_id`"),
    ("900023", "`tenant_id` is neither a GUID nor a domain"),
];

/// How the gateway proves who it is. `client` picks one of a host's user-assigned identities.
pub enum Credential {
    ClientSecret {
        login: Address,
        tenant: Segment,
        client: Segment,
        secret: SecretString,
    },
    VirtualMachine {
        endpoint: Address,
        client: Option<Segment>,
    },
    AppService {
        endpoint: Address,
        client: Option<Segment>,
        header: SecretString,
    },
}

/// The source of tokens for one credential.
pub struct Tokens {
    credential: Credential,
    /// Resource Manager's address with a closing slash, which is what a token is asked for.
    resource: String,
    /// The newest token, and when to renew it.
    kept: Mutex<Option<(SecretString, Instant)>>,
}

impl Tokens {
    pub fn new(credential: Credential, arm: &Address) -> Self {
        Self {
            credential,
            resource: arm.join("/"),
            kept: Mutex::default(),
        }
    }

    /// The token that is kept, or a new one if that is near its expiry.
    pub async fn current(&self, transport: &dyn Transport) -> Result<SecretString, DeliveryError> {
        // The lock is held while it is renewed, so that deliveries which overlap ask for only one.
        let mut kept = self.kept.lock().await;
        match &*kept {
            Some((token, renew_at)) if Instant::now() < *renew_at => Ok(token.clone()),
            _ => Ok(kept.insert(self.fetch(transport).await?).0.clone()),
        }
    }

    /// A new token, which is then the one that is kept.
    pub async fn renew(&self, transport: &dyn Transport) -> Result<SecretString, DeliveryError> {
        *self.kept.lock().await = None;
        self.current(transport).await
    }

    /// Asks for a token, and says when to renew it.
    async fn fetch(
        &self,
        transport: &dyn Transport,
    ) -> Result<(SecretString, Instant), DeliveryError> {
        let reply = transport.send(self.request()?).await?;
        self.expect_granted(&reply)?;
        let body = delivery::json_of(&reply);
        let Some(token) = JsonFields(&body).first(&["access_token"]) else {
            return Err(DeliveryError::permanent(
                "the token endpoint answered with no token: check `login_url` or `identity_url`",
            ));
        };
        let token = SecretString::from(token);
        let renew_at = Instant::now() + lifetime(JsonFields(&body)).saturating_sub(MARGIN);
        Ok((token, renew_at))
    }

    /// The request that asks for a token.
    fn request(&self) -> Result<Request, DeliveryError> {
        let request = match &self.credential {
            Credential::ClientSecret {
                login,
                tenant,
                client,
                secret,
            } => {
                let form = form_urlencoded::Serializer::new(String::new())
                    .append_pair("grant_type", "client_credentials")
                    .append_pair("client_id", client.as_str())
                    .append_pair("client_secret", secret.expose_secret())
                    .append_pair("scope", &format!("{}.default", self.resource))
                    .finish();
                http::Request::post(login.join(&format!("/{tenant}/oauth2/v2.0/token")))
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(form.into_bytes())
            }
            Credential::VirtualMachine { endpoint, client } => {
                let url = self.identity_url(endpoint, "2018-02-01", client.as_ref());
                http::Request::get(url)
                    .extension(NoProxy)
                    .header("metadata", "true")
                    .body(Vec::new())
            }
            Credential::AppService {
                endpoint,
                client,
                header,
            } => {
                let url = self.identity_url(endpoint, "2019-08-01", client.as_ref());
                http::Request::get(url)
                    .extension(NoProxy)
                    .header("x-identity-header", header.expose_secret())
                    .body(Vec::new())
            }
        };
        Ok(request?)
    }

    /// The URL at which a managed identity's endpoint gives a token.
    fn identity_url(&self, endpoint: &Address, version: &str, client: Option<&Segment>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("api-version", version);
        query.append_pair("resource", &self.resource);
        if let Some(client) = client {
            query.append_pair("client_id", client.as_str());
        }
        format!("{}?{}", endpoint.whole(), query.finish())
    }

    fn expect_granted(&self, reply: &Reply) -> Result<(), DeliveryError> {
        match (&self.credential, reply.status().as_u16()) {
            (Credential::ClientSecret { .. }, 400 | 401) => Err(DeliveryError::Permanent(format!(
                "Microsoft Entra refused to give a token: {}",
                entra_cause(reply)
            ))),
            (Credential::ClientSecret { .. }, _) => {
                delivery::expect_success(reply, "Microsoft Entra")
            }
            // The metadata service answers these while it is being updated.
            (Credential::VirtualMachine { .. }, status @ (404 | 410)) => Err(DeliveryError::retry(
                format!("the managed identity endpoint answered {status}"),
            )),
            _ => {
                let advice =
                    "assign this host an identity, and name a user-assigned one in `client_id`";
                delivery::expect_success_or(
                    reply,
                    "the managed identity endpoint",
                    &[(400, advice)],
                )
            }
        }
    }
}

/// Why Entra refused a client secret, in our words.
fn entra_cause(reply: &Reply) -> &'static str {
    let codes = JsonFields(&delivery::json_of(reply)).texts("error_codes");
    for (code, cause) in ENTRA_ERRORS {
        if codes.iter().any(|given| given == code) {
            return cause;
        }
    }
    "check `tenant_id`, `client_id` and `client_secret`"
}

/// How long a granted token lasts.
///
/// Entra gives seconds as a number, a virtual machine as a string, and App Service only the end.
fn lifetime(grant: JsonFields) -> Duration {
    let number = |name| grant.text(name)?.parse::<i64>().ok();
    let seconds = match (number("expires_in"), number("expires_on")) {
        (Some(seconds), _) => seconds,
        (None, Some(end)) => end.saturating_sub(Utc::now().timestamp()),
        (None, None) => 0,
    };
    Duration::from_secs(seconds.clamp(0, LONGEST_LIFETIME).unsigned_abs())
}
