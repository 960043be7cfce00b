//! Settings, from a TOML file and then `SENTINEL_*` variables. Flags come last, in the commands that have them.

mod values;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sentinelsandbox_engine::files::{FileSettings, Source};
use sentinelsandbox_engine::{Engine, Mirror, Policy, SandboxSettings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;
pub use values::{Network, Span};

use crate::auth::sso::SsoSettings;

const FILE_NAME: &str = "sentinelsandbox.toml";
const MIRRORS_FOLDER: &str = "mirrors";
const RULES_FOLDER: &str = "rules";
const TRUSTED_KEYS_FOLDER: &str = "trusted-keys";
/// Does not compile, and the complaint says what to do.
const NOT_UTF8_RULE: &str = "rule unreadable { condition: save_this_file_as_utf8 }";
const VARIABLE_PREFIX: &str = "SENTINEL";
const LISTS: [&str; 6] = [
    "trusted_proxies",
    "policy.forbidden_classes",
    "oidc.scopes",
    "oidc.admins",
    "oidc.analysts",
    "oidc.viewers",
];
/// Still this program after an upgrade has replaced its file.
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";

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
    pub max_body_bytes: usize,
    pub max_alerts_per_request: usize,
    /// How many alerts are replayed at once.
    pub replays: usize,
    /// The most jobs that may wait for one connector.
    pub max_backlog: u32,
    /// These three hold until an admin sets others.
    pub raw_retention: Span,
    pub verdict_retention: Span,
    pub audit_retention: Span,
    pub session_lifetime: Span,
    pub oidc: Option<SsoSettings>,
    pub log_format: LogFormat,
    /// An OpenTelemetry collector's address for traces over HTTP.
    pub otlp_endpoint: Option<Url>,
    pub ai_enabled: bool,
    /// Of an OpenAI-compatible API. There is no default, so that nothing leaves by accident.
    pub ai_base_url: Option<Url>,
    pub ai_model: Option<String>,
    pub ai_api_key: Option<String>,
    pub ai_timeout: Span,
    /// For all gateways together.
    pub ai_calls_per_hour: u32,
    pub sandbox: SandboxSettings,
    pub policy: Policy,
    pub files: FileSettings,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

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
            max_body_bytes: 16 << 20,
            max_alerts_per_request: 2000,
            // One more than the cores, since a replay also waits: for a container, or on a delay that it observes.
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
            ai_calls_per_hour: 60,
            sandbox: SandboxSettings::default(),
            policy: Policy::default(),
            files: FileSettings::default(),
        }
    }
}

impl Settings {
    pub fn load(data_dir: PathBuf, file: Option<&Path>) -> Result<Self> {
        let path = file.map_or_else(|| data_dir.join(FILE_NAME), Path::to_owned);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && file.is_none() => {
                String::new()
            }
            text => {
                text.with_context(|| format!("cannot read the settings in {}", path.display()))?
            }
        };
        let wrong = || {
            format!(
                "the settings in {} or a {VARIABLE_PREFIX}_ variable are wrong",
                path.display()
            )
        };
        let table: toml::Table = from_toml(&text).with_context(wrong)?;
        let mut builder = config::Config::builder()
            .add_source(config::Config::try_from(&table).with_context(wrong)?);
        for (key, value) in variables()? {
            builder = match LISTS.contains(&key.as_str()) {
                true => {
                    builder.set_override(key, Vec::from_iter(value.split(',').map(str::trim)))?
                }
                false => builder.set_override(key, value)?,
            };
        }
        let settings: Self = builder
            .build()
            .and_then(config::Config::try_deserialize)
            .with_context(wrong)?;
        settings.policy.validate()?;
        ensure!(settings.replays > 0, "`replays` must be at least 1");
        ensure!(
            settings.keys.is_none() || settings.key_file.is_none(),
            "give `keys` or `key_file`, not both"
        );
        Ok(Self {
            data_dir,
            ..settings
        })
    }

    /// The gateway's address as far as the settings tell, with no slash at the end.
    pub fn base_url(&self) -> String {
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => self.url_of(self.listen),
        }
    }

    pub fn url_of(&self, socket: SocketAddr) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        if socket.ip().is_unspecified() {
            format!("{scheme}://localhost:{}", socket.port())
        } else {
            format!("{scheme}://{socket}")
        }
    }

    /// The policy, with the data folder's mirrors and these others.
    pub fn policy_with_mirrors(&self, others: &[PathBuf]) -> Result<Policy> {
        let files = self.files_in(MIRRORS_FOLDER, &["toml"])?;
        let mut mirrors: Vec<Mirror> = Vec::new();
        for file in others.iter().chain(&files) {
            let mirror = read_mirror(file)?;
            if mirrors.iter().any(|other| other.name() == mirror.name()) {
                bail!(
                    "{}: another mirror is named {} too; rename one",
                    file.display(),
                    mirror.name()
                );
            }
            mirrors.push(mirror);
        }
        let mut policy = self.policy.clone();
        policy.mirrors = mirrors.into();
        Ok(policy)
    }

    /// The settings for files, with the data folder's YARA rules and trusted keys as they are now.
    pub fn files_with_rules_and_keys(&self) -> Result<FileSettings> {
        let (rules, keys) = (
            self.files_in(RULES_FOLDER, &["yar", "yara"])?,
            self.files_in(TRUSTED_KEYS_FOLDER, &["pub", "pem", "asc"])?,
        );
        let mut files = self.files.clone();
        files.rules = rules
            .iter()
            .map(|file| read_rules(file))
            .collect::<Result<_>>()?;
        files.trusted_keys = keys
            .iter()
            .map(|file| read_source(file))
            .collect::<Result<_>>()?;
        Ok(files)
    }

    fn files_in(&self, folder: &str, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
        let mut files = match fs::read_dir(self.data_dir.join(folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries?
                .map(|entry| Ok(entry?.path()))
                .collect::<io::Result<_>>()?,
        };
        files.retain(|file| {
            file.extension().is_some_and(|found| {
                extensions
                    .iter()
                    .any(|wanted| found.eq_ignore_ascii_case(wanted))
            })
        });
        files.sort();
        Ok(files)
    }

    /// Starts the engine, and says which backend it chose.
    pub async fn start_engine(&self, mirrors: &[PathBuf]) -> Result<Engine> {
        let engine = Engine::start(
            self.policy_with_mirrors(mirrors)?,
            &self.sandbox,
            OWN_EXECUTABLE.into(),
        )
        .await?;
        tracing::info!("backend: {}", engine.isolation());
        Ok(engine)
    }
}

fn read_mirror(file: &Path) -> Result<Mirror> {
    let text = fs::read_to_string(file)
        .with_context(|| format!("cannot read the mirror {}", file.display()))?;
    Mirror::parse(&text).with_context(|| format!("the mirror {} is not valid", file.display()))
}

/// A file that is not UTF-8 becomes a gap in each report, like any other broken rule, and holds up no job.
fn read_rules(file: &Path) -> Result<Source> {
    match read_source(file) {
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::InvalidData) =>
        {
            Ok(source(file, NOT_UTF8_RULE))
        }
        read => read,
    }
}

pub fn read_source(file: &Path) -> Result<Source> {
    let text = fs::read_to_string(file)
        .with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
    Ok(source(file, text.trim_start_matches('\u{feff}')))
}

fn source(file: &Path, text: &str) -> Source {
    Source {
        name: file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        text: text.to_owned(),
    }
}

/// The parser's own report would quote the line, which may hold a secret.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = text.trim_start_matches('\u{feff}');
    toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .and_then(|span| text.get(..span.start))
            .map_or(1, |before| before.split('\n').count());
        anyhow!("line {line}: {}", error.message())
    })
}

/// The variables that name a setting, by its key. Others with the prefix are for flags, or belong to Microsoft
/// Sentinel's tools. An empty one is unset, as a template leaves it.
fn variables() -> Result<Vec<(String, String)>> {
    let known = serde_json::to_value(Settings::default())?;
    let setting = |(name, value): (OsString, OsString)| {
        let key = name
            .to_str()?
            .strip_prefix(VARIABLE_PREFIX)?
            .strip_prefix('_')?
            .to_lowercase()
            .replace("__", ".");
        known.get(key.split('.').next()?)?;
        Some((
            key,
            value.into_string().ok().filter(|value| !value.is_empty())?,
        ))
    };
    Ok(std::env::vars_os().filter_map(setting).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_file_that_is_not_utf8_is_passed_on_as_a_broken_rule() {
        let folder = tempfile::tempdir().unwrap();
        let rules = folder.path().join(RULES_FOLDER);
        fs::create_dir(&rules).unwrap();
        fs::write(rules.join("latin.yar"), b"// caf\xe9").unwrap();
        let settings = Settings {
            data_dir: folder.path().to_owned(),
            ..Settings::default()
        };
        let read = settings.files_with_rules_and_keys().unwrap().rules;
        assert_eq!(
            (read[0].name.as_str(), read[0].text.as_str()),
            ("latin.yar", NOT_UTF8_RULE)
        );
    }
}
