//! Every setting, with its default.

use std::net::SocketAddr;
use std::path::PathBuf;

use sentinelsandbox_engine::files::FileSettings;
use sentinelsandbox_engine::twin::TwinSettings;
use sentinelsandbox_engine::{Policy, SandboxSettings};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::auth::sso::SsoSettings;
use crate::domain::RetentionDefaults;
use crate::store::StoreLocation;
use crate::support::http_client::Proxy;
use crate::support::values::{Network, Span};

/// The settings of one process. They can hold secrets, so they are never printed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(skip)]
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    /// A PostgreSQL database to use instead of SQLite in the data folder.
    pub database_url: Option<String>,
    /// The key ring itself, or its file, instead of the one in the data folder.
    pub keys: Option<String>,
    pub key_file: Option<PathBuf>,
    /// The address that senders and users know the gateway by.
    pub public_url: Option<Url>,
    pub tls: Option<Tls>,
    /// Proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed.
    pub trusted_proxies: Vec<Network>,
    /// A proxy for deliveries. The environment's proxy variables are not used.
    pub outbound_proxy: Option<Url>,
    /// The hosts, domains and address ranges that are reached without that proxy.
    pub outbound_proxy_bypass: Vec<String>,
    pub max_body_bytes: usize,
    pub max_alerts_per_request: usize,
    /// How many alerts are replayed at once.
    pub replays: usize,
    /// The most jobs that may wait for one connector.
    pub max_backlog: u32,
    /// The three retentions that apply until an admin sets others.
    pub raw_retention: Span,
    pub verdict_retention: Span,
    pub audit_retention: Span,
    pub session_lifetime: Span,
    pub oidc: Option<SsoSettings>,
    pub log_format: LogFormat,
    /// An OpenTelemetry collector's address for traces over HTTP.
    pub otlp_endpoint: Option<Url>,
    pub ai_enabled: bool,
    /// The address of an OpenAI-compatible API. There is no default, so that nothing leaves by
    /// accident.
    pub ai_base_url: Option<Url>,
    pub ai_model: Option<String>,
    pub ai_api_key: Option<String>,
    pub ai_timeout: Span,
    /// The most tokens for one answer. A reasoning model's hidden thinking counts too.
    pub ai_max_tokens: u32,
    /// How hard a reasoning model thinks, in its API's own word, such as `low`.
    pub ai_reasoning_effort: Option<String>,
    /// The most calls to the model in an hour, for all gateways together.
    pub ai_calls_per_hour: u32,
    pub sandbox: SandboxSettings,
    pub policy: Policy,
    pub files: FileSettings,
    pub twins: TwinSettings,
}

/// The PEM files for serving HTTPS.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// How a server writes its log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data_dir: PathBuf::new(),
            listen: ([127, 0, 0, 1], 8080).into(),
            database_url: None,
            keys: None,
            key_file: None,
            public_url: None,
            tls: None,
            trusted_proxies: Vec::new(),
            outbound_proxy: None,
            outbound_proxy_bypass: Vec::new(),
            max_body_bytes: 16 << 20,
            max_alerts_per_request: 2000,
            // This is one more than the cores, since a replay also waits: for a container, or on a
            // delay that it observes.
            replays: std::thread::available_parallelism()
                .map_or(2, |cores| (cores.get() + 1).min(8)),
            max_backlog: 500_000,
            raw_retention: Span::hours(24),
            verdict_retention: Span::hours(90 * 24),
            audit_retention: Span::hours(400 * 24),
            session_lifetime: Span::hours(12),
            oidc: None,
            log_format: LogFormat::Text,
            otlp_endpoint: None,
            ai_enabled: false,
            ai_base_url: None,
            ai_model: None,
            ai_api_key: None,
            ai_timeout: Span(std::time::Duration::from_secs(30)),
            ai_max_tokens: 4000,
            ai_reasoning_effort: None,
            ai_calls_per_hour: 60,
            sandbox: SandboxSettings::default(),
            policy: Policy::default(),
            files: FileSettings::default(),
            twins: TwinSettings::default(),
        }
    }
}

impl Settings {
    /// The settings that say where the database and the key ring are.
    pub fn store_location(&self) -> StoreLocation {
        StoreLocation {
            data_dir: self.data_dir.clone(),
            database_url: self.database_url.clone(),
            keys: self.keys.clone(),
            key_file: self.key_file.clone(),
        }
    }

    /// The proxy for outgoing requests, if there is one.
    pub fn proxy(&self) -> Option<Proxy> {
        Some(Proxy {
            url: self.outbound_proxy.clone()?,
            bypass: self.outbound_proxy_bypass.clone(),
        })
    }

    /// How long things are kept until an admin chooses otherwise.
    pub fn default_retention(&self) -> RetentionDefaults {
        RetentionDefaults {
            raw: self.raw_retention,
            verdicts: self.verdict_retention,
            audit: self.audit_retention,
        }
    }

    /// The gateway's address as far as the settings tell, with no slash at the end.
    pub fn base_url(&self) -> String {
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => self.url_of(self.listen),
        }
    }

    /// The URL of a socket that this process listens on.
    pub fn url_of(&self, socket: SocketAddr) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        if socket.ip().is_unspecified() {
            format!("{scheme}://localhost:{}", socket.port())
        } else {
            format!("{scheme}://{socket}")
        }
    }
}
