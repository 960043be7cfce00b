//! Gets Azure Resource Manager tokens, by client secret or managed identity, and keeps them until they near expiry.

use std::time::{Duration, Instant};

use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::form_urlencoded;

use crate::delivery::{self, Address, Failure, Reply, Request, Transport};
use crate::fields::Fields;
use crate::segment::Segment;

/// A token is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(300);

/// Entra's error codes, in our words.
const REFUSALS: [(&str, &str); 5] = [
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

pub struct Tokens {
    credential: Credential,
    /// Resource Manager's address with a closing slash, which is what a token is asked for.
    resource: String,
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

    pub async fn current(&self, transport: &dyn Transport) -> Result<SecretString, Failure> {
        let kept = self.kept.lock().await.clone();
        match kept {
            Some((token, renew_at)) if Instant::now() < renew_at => Ok(token),
            _ => self.renew(transport).await,
        }
    }

    pub async fn renew(&self, transport: &dyn Transport) -> Result<SecretString, Failure> {
        let reply = transport.send(self.request()?).await?;
        self.expect_granted(&reply)?;
        let body = delivery::json_of(&reply);
        let token = Fields(&body).first(&["access_token"]).map(SecretString::from).ok_or_else(|| {
            Failure::Permanent("the token endpoint answered with no token: check `login_url` or `identity_url`".into())
        })?;
        *self.kept.lock().await = Some((
            token.clone(),
            Instant::now() + lifetime(Fields(&body)).saturating_sub(MARGIN),
        ));
        Ok(token)
    }

    fn request(&self) -> Result<Request, Failure> {
        let from_identity = |endpoint: &Address, version, client: &Option<Segment>| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs([
                ("api-version", version),
                ("resource", self.resource.as_str()),
            ]);
            query.extend_pairs(client.iter().map(|client| ("client_id", client.as_str())));
            http::Request::get(format!("{}?{}", endpoint.whole(), query.finish()))
        };
        Ok(match &self.credential {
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
                    .body(form.into_bytes())?
            }
            Credential::VirtualMachine { endpoint, client } => {
                from_identity(endpoint, "2018-02-01", client)
                    .header("metadata", "true")
                    .body(Vec::new())?
            }
            Credential::AppService {
                endpoint,
                client,
                header,
            } => from_identity(endpoint, "2019-08-01", client)
                .header("x-identity-header", header.expose_secret())
                .body(Vec::new())?,
        })
    }

    fn expect_granted(&self, reply: &Reply) -> Result<(), Failure> {
        match (&self.credential, reply.status().as_u16()) {
            (Credential::ClientSecret { .. }, 400 | 401) => {
                let codes = Fields(&delivery::json_of(reply)).texts("error_codes");
                let known = REFUSALS
                    .iter()
                    .find(|(code, _)| codes.iter().any(|given| given == code));
                let cause = known.map_or(
                    "check `tenant_id`, `client_id` and `client_secret`",
                    |(_, cause)| cause,
                );
                Err(Failure::Permanent(format!(
                    "Microsoft Entra refused to give a token: {cause}"
                )))
            }
            (Credential::ClientSecret { .. }, _) => {
                delivery::expect_success(reply, "Microsoft Entra")
            }
            // The metadata service answers these while it is being updated.
            (Credential::VirtualMachine { .. }, status @ (404 | 410)) => Err(Failure::retry(
                format!("the managed identity endpoint answered {status}"),
            )),
            _ => delivery::expect_success_or(
                reply,
                "the managed identity endpoint",
                &[(
                    400,
                    "assign this host an identity, and name a user-assigned one in `client_id`",
                )],
            ),
        }
    }
}

/// Entra gives seconds as a number, a virtual machine gives them as a string, and App Service gives only a time.
fn lifetime(grant: Fields) -> Duration {
    let number = |name| grant.text(name)?.parse::<i64>().ok();
    let seconds =
        number("expires_in").or_else(|| number("expires_on")?.checked_sub(Utc::now().timestamp()));
    Duration::from_secs(seconds.unwrap_or_default().clamp(0, 86_400).unsigned_abs())
}
