//! Reads the settings file and the variables.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sentinelsandbox_encoding::text;
use sentinelsandbox_engine::BackendChoice;
use serde::de::DeserializeOwned;

use super::fields::{LogFormat, Settings};

type Builder = config::ConfigBuilder<config::builder::DefaultState>;

const FILE_NAME: &str = "sentinelsandbox.toml";
const VARIABLE_PREFIX: &str = "SENTINEL";
/// The settings whose variable holds a list, separated by commas.
const LISTS: [&str; 11] = [
    "sandbox.kubernetes.nodes",
    "sandbox.kubernetes.pull_secrets",
    "twins.allowed_images",
    "trusted_proxies",
    "outbound_proxy_bypass",
    "policy.forbidden_classes",
    "oidc.scopes",
    "oidc.other_audiences",
    "oidc.admins",
    "oidc.analysts",
    "oidc.viewers",
];

impl Settings {
    /// Reads and checks the settings. With no `file`, the data folder's is read if it exists.
    pub fn load(data_dir: PathBuf, file: Option<&Path>) -> Result<Self> {
        let path = match file {
            Some(file) => file.to_owned(),
            None => data_dir.join(FILE_NAME),
        };
        let written = match text::read_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && file.is_none() => {
                String::new()
            }
            read => {
                read.with_context(|| format!("cannot read the settings in {}", path.display()))?
            }
        };
        let wrong = || {
            format!(
                "the settings in {} or a {VARIABLE_PREFIX}_ variable are wrong",
                path.display()
            )
        };
        let table: toml::Table = from_toml(&written).with_context(wrong)?;
        let mut builder = config::Config::builder()
            .add_source(config::Config::try_from(&table).with_context(wrong)?);
        for (key, value) in variables()? {
            if LISTS.contains(&key.as_str()) {
                let items: Vec<_> = value.split(',').map(str::trim).collect();
                builder = builder.set_override(key, items)?;
            } else {
                builder = builder.set_override(key, value)?;
            }
        }
        let builder = with_choice::<LogFormat>(builder, "log_format").with_context(wrong)?;
        let builder =
            with_choice::<BackendChoice>(builder, "sandbox.backend").with_context(wrong)?;
        let merged = builder.build().with_context(wrong)?;
        let settings: Self = merged.try_deserialize().with_context(wrong)?;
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
}

/// Reads a setting that is one of a few words, in any case. Its error lists them, which the
/// library's own does not.
fn with_choice<Choice: DeserializeOwned>(builder: Builder, key: &str) -> Result<Builder> {
    let Ok(word) = builder.build_cloned()?.get_string(key) else {
        return Ok(builder);
    };
    let word = word.trim().to_lowercase();
    serde_json::from_value::<Choice>(word.clone().into()).with_context(|| format!("`{key}`"))?;
    Ok(builder.set_override(key, word)?)
}

/// Parses TOML. An error gives the line's number and never its text, which may hold a secret.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.get(..start).unwrap_or_default().split('\n').count();
        anyhow!("line {line}: {}", error.message())
    })
}

/// The variables that name a setting, each by its key.
///
/// Other variables with the prefix are for flags, or belong to Microsoft Sentinel's tools. An empty
/// one counts as unset, since that is how a template leaves it.
///
/// `config::Environment` would not do: it splits lists only if it may also take any value for a
/// number, which turns the secret `0123` into `123`.
fn variables() -> Result<Vec<(String, String)>> {
    let known = serde_json::to_value(Settings::default())?;
    let prefix = format!("{VARIABLE_PREFIX}_");
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
            continue;
        };
        let Some(name) = name.strip_prefix(&prefix) else {
            continue;
        };
        let key = name.to_lowercase().replace("__", ".");
        let top_level_key = key.split('.').next().unwrap_or_default();
        if known.get(top_level_key).is_some() && !value.is_empty() {
            variables.push((key, value.to_owned()));
        }
    }
    Ok(variables)
}
