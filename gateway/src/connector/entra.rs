//! Microsoft Entra tokens, as a Logic App's managed identity sends them.

use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use sentinelsandbox_connectors::delivery::{Failure, Transport};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;
use uuid::Uuid;

use super::{Connector, Refusal};

const KEYS_LAST: Duration = Duration::from_secs(24 * 3600);
/// Anyone can name an unknown key, so that may not cause a fetch more often than this.
const FETCH_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entra {
    tenant_id: String,
    /// The app registration that stands for this gateway.
    audience: String,
    /// Every app in a tenant can get a token, so the callers must be named.
    allowed_oids: Vec<String>,
    #[serde(default = "public_cloud")]
    login_url: Url,
}

fn public_cloud() -> Url {
    Url::parse("https://login.microsoftonline.com").expect("a valid URL")
}

#[derive(Deserialize)]
struct Claims {
    tid: String,
    oid: String,
}

/// A tenant's signing keys and issuers, as last fetched.
#[derive(Default)]
pub struct EntraKeys(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    keys: Vec<Jwk>,
    issuers: Vec<String>,
    fetched: Option<Instant>,
    tried: Option<Instant>,
}

impl Entra {
    pub fn validate(&self) -> Result<(), &'static str> {
        if Uuid::try_parse(&self.tenant_id).is_err() {
            Err("`tenant_id` must be the tenant's GUID")
        } else if self.allowed_oids.is_empty() {
            Err("`allowed_oids` must name the object id of at least one managed identity")
        } else if self.audience.is_empty() || self.audience.contains("://management.") {
            Err(
                "`audience` must be an app registration of the gateway's own, not Azure Resource Manager",
            )
        } else {
            Ok(())
        }
    }

    pub async fn verify(&self, token: &str, connector: &Connector) -> Result<(), Refusal> {
        let refused =
            |reason: &str| Refusal::Unproven(format!("the Entra token was refused: {reason}"));
        let key_id = jsonwebtoken::decode_header(token)
            .ok()
            .and_then(|header| header.kid)
            .ok_or_else(|| refused("it names no key"))?;
        let mut cache = connector.entra_keys.0.lock().await;
        let is_named = |key: &&Jwk| key.common.key_id.as_ref() == Some(&key_id);
        let is_current = cache.keys.iter().any(|key| is_named(&key))
            && cache.fetched.is_some_and(|at| at.elapsed() < KEYS_LAST);
        if !is_current && cache.tried.is_none_or(|at| at.elapsed() > FETCH_PAUSE) {
            cache.tried = Some(Instant::now());
            if let Err(failure) = self.fetch(connector, &mut cache).await {
                tracing::warn!(connector = connector.stored.name, %failure, "cannot fetch the Entra signing keys");
            }
        }
        let Some(key) = cache
            .keys
            .iter()
            .find(is_named)
            .and_then(|key| DecodingKey::from_jwk(key).ok())
        else {
            return Err(match cache.fetched {
                Some(at) if Some(at) >= cache.tried => refused("its key is not the tenant's"),
                _ => Refusal::Unavailable("the tenant's signing keys cannot be fetched".to_owned()),
            });
        };
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_audience(&[&self.audience]);
        validation.set_issuer(&cache.issuers);
        validation.set_required_spec_claims(&["exp", "aud", "iss"]);
        validation.validate_nbf = true;
        let claims = jsonwebtoken::decode::<Claims>(token, &key, &validation)
            .map_err(|error| {
                use jsonwebtoken::errors::ErrorKind::*;
                refused(match error.kind() {
                    ExpiredSignature | ImmatureSignature => "it has expired or is not valid yet",
                    InvalidAudience => "it is for another audience",
                    InvalidIssuer => "it is from another issuer",
                    _ => "it is malformed or its signature is wrong",
                })
            })?
            .claims;
        let is_allowed = claims.tid.eq_ignore_ascii_case(&self.tenant_id)
            && self
                .allowed_oids
                .iter()
                .any(|oid| oid.eq_ignore_ascii_case(&claims.oid));
        is_allowed
            .then_some(())
            .ok_or_else(|| refused("its `oid` is not in `allowed_oids`"))
    }

    /// Reads both token versions' discovery documents, which name different issuers.
    async fn fetch(&self, connector: &Connector, cache: &mut Cache) -> Result<(), Failure> {
        let (mut keys, mut issuers) = (Vec::new(), Vec::new());
        for version in ["", "/v2.0"] {
            let login = self.login_url.as_str().trim_end_matches('/');
            let discovery = get(
                connector,
                &format!(
                    "{login}/{}{version}/.well-known/openid-configuration",
                    self.tenant_id
                ),
            )
            .await?;
            issuers.extend(discovery["issuer"].as_str().map(str::to_owned));
            let set = get(
                connector,
                discovery["jwks_uri"].as_str().unwrap_or_default(),
            )
            .await?;
            keys.extend(
                set["keys"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|key| Jwk::deserialize(key).ok()),
            );
        }
        *cache = Cache {
            keys,
            issuers,
            fetched: Some(Instant::now()),
            tried: cache.tried,
        };
        Ok(())
    }
}

async fn get(connector: &Connector, url: &str) -> Result<Value, Failure> {
    let reply = connector
        .client()?
        .send(http::Request::get(url).body(Vec::new())?)
        .await?;
    let document = serde_json::from_slice(reply.body())
        .ok()
        .filter(|_| reply.status().is_success());
    document.ok_or_else(|| Failure::retry(format!("the login service answered {}", reply.status())))
}
