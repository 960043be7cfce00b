//! The ways in which a connector's sender can prove itself. `intake` does the checking.

use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

/// How a connector's sender proves itself.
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

impl SenderAuth {
    /// Checks the mode's own settings, if it has any.
    pub fn validate(&self) -> Result<(), &'static str> {
        if let Self::Entra(entra) = self {
            entra.validate()
        } else {
            Ok(())
        }
    }

    /// The mode's name in settings.
    pub fn mode(&self) -> String {
        serde_json::json!(self)["mode"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// What this mode gives up, compared with a signature.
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

/// Which Microsoft Entra tokens a connector accepts.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entra {
    pub tenant_id: String,
    /// The app registration that stands for this gateway.
    pub audience: String,
    /// The callers' object ids. Every app in a tenant can get a token, so the callers must be
    /// named.
    pub allowed_oids: Vec<String>,
    #[serde(default = "public_cloud")]
    pub login_url: Url,
}

fn public_cloud() -> Url {
    Url::parse("https://login.microsoftonline.com").expect("a valid URL")
}

impl Entra {
    fn validate(&self) -> Result<(), &'static str> {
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
}
