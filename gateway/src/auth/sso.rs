//! Single sign-on by OpenID Connect: the authorisation code flow, with PKCE, state and a nonce.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret,
    CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, IdToken, IssuerUrl, Nonce,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, core,
};
use sentinelsandbox_connectors::delivery::Transport;
use sentinelsandbox_encoding::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subtle::ConstantTimeEq;
use url::Url;

use crate::domain::Role;
use crate::support::http_client::{HttpClient, Proxy};
use crate::support::name::Name;
use crate::support::tls::Trust;

/// How long a user may take at the provider.
pub const ATTEMPT_SECONDS: i64 = 600;

/// The `oidc` settings: the identity provider, and which of its groups get which role.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SsoSettings {
    issuer: IssuerUrl,
    client_id: ClientId,
    client_secret: Option<String>,
    ca_file: Option<PathBuf>,
    /// Asked for beside `openid`, `profile` and `email`.
    #[serde(default)]
    scopes: Vec<String>,
    /// The audiences that an ID token may have beside `client_id`.
    #[serde(default)]
    other_audiences: Vec<String>,
    /// The claim whose values the three lists name.
    #[serde(default = "groups")]
    role_claim: String,
    #[serde(default)]
    admins: Vec<String>,
    #[serde(default)]
    analysts: Vec<String>,
    #[serde(default)]
    viewers: Vec<String>,
}

fn groups() -> String {
    "groups".to_owned()
}

/// What the browser carries, sealed, from the start of a sign-in to its end. So any gateway can finish it.
#[derive(Serialize, Deserialize)]
pub struct SsoAttempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    started_at: i64,
    /// The page to go on to.
    pub next: String,
}

/// Someone whom the provider has vouched for.
pub struct SsoIdentity {
    /// The issuer and its id for them. Unlike a name or an address, it never passes to someone else.
    pub subject: String,
    pub name: Name,
    pub role: Option<Role>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(HashMap<String, Value>);

impl AdditionalClaims for OtherClaims {}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type FullIdToken = IdToken<
    OtherClaims,
    CoreGenderClaim,
    core::CoreJweContentEncryptionAlgorithm,
    core::CoreJwsSigningAlgorithm,
>;

/// The identity provider, as a client of it.
pub struct Provider {
    settings: SsoSettings,
    http: HttpClient,
}

impl Provider {
    /// A client for the provider that the settings name.
    pub fn new(settings: SsoSettings, proxy: Option<&Proxy>) -> Result<Self> {
        let authority = settings.ca_file.as_ref().map(text::read_file).transpose();
        let authority = authority.context("cannot read `oidc.ca_file`")?;
        let http = HttpClient::new(&Trust::authorities(authority, "oidc.ca_file"), proxy)?;
        Ok(Self { settings, http })
    }

    /// Where to send the browser, and what it must bring back.
    pub async fn start(&self, callback: String, next: String) -> Result<(Url, SsoAttempt)> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = ["profile", "email"]
            .map(str::to_owned)
            .into_iter()
            .chain(self.settings.scopes.clone());
        let client = self.discover(callback).await?;
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((
            url,
            SsoAttempt {
                state,
                nonce,
                verifier,
                started_at: chrono::Utc::now().timestamp(),
                next,
            },
        ))
    }

    /// Checks what a browser has brought back, and returns whom the provider vouches for.
    pub async fn finish(
        &self,
        callback: String,
        attempt: SsoAttempt,
        state: &str,
        code: String,
    ) -> Result<SsoIdentity> {
        ensure!(
            bool::from(attempt.state.secret().as_bytes().ct_eq(state.as_bytes())),
            "another browser began this sign-in"
        );
        ensure!(
            chrono::Utc::now().timestamp() - attempt.started_at < ATTEMPT_SECONDS,
            "the sign-in took too long"
        );
        let client = self.discover(callback).await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code))?
            .set_pkce_verifier(attempt.verifier);
        let tokens = exchange
            .request_async(&|request| self.http.send(request))
            .await;
        let tokens = tokens.context("the provider gave no tokens for the code")?;
        let id_token: FullIdToken = tokens
            .id_token()
            .context("the provider gave no ID token")?
            .to_string()
            .parse()?;
        let verifier = client
            .id_token_verifier()
            .set_other_audience_verifier_fn(|other| self.settings.other_audiences.contains(other));
        let claims = id_token
            .claims(&verifier, &attempt.nonce)
            .map_err(refused_token)?;

        let names = [
            claims.preferred_username().map(|name| name.as_str()),
            claims.email().map(|email| email.as_str()),
        ];
        Ok(SsoIdentity {
            subject: serde_json::to_string(&(claims.issuer(), claims.subject()))?,
            name: Name::like(
                names
                    .into_iter()
                    .flatten()
                    .next()
                    .unwrap_or(claims.subject().as_str())
                    .to_lowercase(),
            ),
            role: claims
                .additional_claims()
                .0
                .get(&self.settings.role_claim)
                .and_then(|claim| self.role(claim)),
        })
    }

    fn role(&self, claim: &Value) -> Option<Role> {
        let values = claim
            .as_array()
            .map_or(std::slice::from_ref(claim), Vec::as_slice);
        let SsoSettings {
            admins,
            analysts,
            viewers,
            ..
        } = &self.settings;
        [
            (Role::Admin, admins),
            (Role::Analyst, analysts),
            (Role::Viewer, viewers),
        ]
        .into_iter()
        .find(|(_, granted)| {
            granted
                .iter()
                .any(|granted| values.iter().any(|value| value == granted))
        })
        .map(|(role, _)| role)
    }

    /// Asked afresh each time: sign-ins are rare, and a provider's keys change.
    async fn discover(&self, callback: String) -> Result<Client> {
        let send = |request| self.http.send(request);
        let metadata =
            CoreProviderMetadata::discover_async(self.settings.issuer.clone(), &send).await;
        let metadata = metadata
            .context("cannot read the provider's discovery document; check `oidc.issuer`")?;
        let secret = self.settings.client_secret.clone().map(ClientSecret::new);
        let client =
            CoreClient::from_provider_metadata(metadata, self.settings.client_id.clone(), secret);
        Ok(client.set_redirect_uri(RedirectUrl::new(callback)?))
    }
}

fn refused_token(error: ClaimsVerificationError) -> anyhow::Error {
    let words = match error {
        ClaimsVerificationError::InvalidAudience(_) => {
            "the ID token was refused; check `oidc.client_id` and `oidc.other_audiences`"
        }
        _ => "the ID token was refused",
    };
    anyhow::Error::new(error).context(words)
}
