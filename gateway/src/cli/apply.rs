//! `apply`: connectors, mirrors, policy and retention from a file kept in git.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_engine::Policy;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{retention, say, sources};
use crate::audit::Actor;
use crate::connector::{ConnectorSettings, StoredConnector};
use crate::settings::{Settings, from_toml};
use crate::store::{PolicyChoices, RetentionChoices, Store, StoredMirror};
use crate::support::name::Name;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file; see docs/administration.md
    file: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove the connectors and mirrors that the file does not name
    #[arg(long)]
    prune: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    retention: Option<RetentionChoices>,
    policy: Option<PolicyChoices>,
    /// Files, beside this one.
    #[serde(default)]
    mirrors: Vec<PathBuf>,
    #[serde(default)]
    connectors: BTreeMap<String, Map<String, Value>>,
}

enum Step {
    AddConnector(StoredConnector),
    ChangeConnector {
        name: String,
        settings: ConnectorSettings,
        changed: Vec<Name>,
    },
    RemoveConnector(String),
    SaveMirror(StoredMirror),
    RemoveMirror(String),
    Policy(PolicyChoices),
    Retention(RetentionChoices),
}

pub async fn run(arguments: Arguments, settings: Settings) -> Result<()> {
    let wanted: Wanted = from_toml(&sources::read_text(&arguments.file)?)
        .with_context(|| format!("cannot apply {}", arguments.file.display()))?;
    ensure!(
        !arguments.prune || !wanted.connectors.is_empty(),
        "the file names no connector, so --prune would remove them all"
    );
    let store = Store::open(&settings).await?;
    let (steps, problems): (Vec<_>, Vec<_>) = plan(wanted, &arguments, &store)
        .await?
        .into_iter()
        .partition(Result::is_ok);
    let problems: Vec<_> = problems
        .into_iter()
        .filter_map(Result::err)
        .map(|problem| format!("\n  {problem:#}"))
        .collect();
    ensure!(
        problems.is_empty(),
        "nothing was changed, because:{}",
        problems.concat()
    );
    if steps.is_empty() {
        return say("nothing to change");
    }
    let (mut choices, mut raw_retentions) = (store.retention_choices().await?, BTreeMap::new());
    for step in steps.into_iter().flatten() {
        // A reader that has gone, such as `head`, must not stop the changes halfway.
        let _ = say(format_args!(
            "{}{}",
            if arguments.dry_run { "would " } else { "" },
            step.describe()
        ));
        match step {
            step if !arguments.dry_run => step.take(&store).await?,
            Step::Retention(chosen) => choices = chosen,
            Step::ChangeConnector { name, settings, .. } => {
                drop(raw_retentions.insert(name, settings.raw_retention))
            }
            _ => {}
        }
    }
    retention::count(
        "The next sweep would delete",
        &store
            .preview_sweep(&settings, &choices, &raw_retentions)
            .await?,
    )
}

/// Every step is checked before any is taken.
async fn plan(wanted: Wanted, arguments: &Arguments, store: &Store) -> Result<Vec<Result<Step>>> {
    let mut steps = Vec::new();
    let mut connectors: BTreeMap<_, _> = store
        .connectors()
        .await?
        .into_iter()
        .map(|stored| (stored.name.clone(), stored))
        .collect();
    for (name, table) in wanted.connectors {
        steps.extend(
            connector_step(&name, table, connectors.remove(&name))
                .context(format!("connector {name}"))
                .transpose(),
        );
    }
    let mut mirrors: BTreeMap<_, _> = store
        .mirrors()
        .await?
        .into_iter()
        .map(|stored| (stored.mirror.name().to_owned(), stored.toml))
        .collect();
    for file in wanted.mirrors {
        let mirror = super::mirror::read(&arguments.file.with_file_name(file));
        let is_stored = mirror.as_ref().is_ok_and(|new| {
            mirrors
                .remove(new.mirror.name())
                .is_some_and(|toml| toml == new.toml)
        });
        steps.extend((!is_stored).then(|| mirror.map(Step::SaveMirror)));
    }
    if arguments.prune {
        steps.extend(
            connectors
                .into_keys()
                .map(Step::RemoveConnector)
                .chain(mirrors.into_keys().map(Step::RemoveMirror))
                .map(Ok),
        );
    }
    let (policy, retention) = (
        store.policy_choices().await?,
        store.retention_choices().await?,
    );
    steps.extend(
        wanted
            .policy
            .filter(|wanted| *wanted != policy)
            .map(|wanted| {
                wanted.over(Policy::default()).validate()?;
                Ok(Step::Policy(wanted))
            }),
    );
    // A hold is a legal matter, which a file that is silent on it must not end.
    if retention.legal_hold
        && wanted
            .retention
            .as_ref()
            .is_some_and(|wanted| !wanted.legal_hold)
    {
        eprintln!(
            "The legal hold stays on. Only `retention set --legal-hold false` or the console ends it."
        );
    }
    let wanted = wanted.retention.map(|wanted| RetentionChoices {
        legal_hold: wanted.legal_hold || retention.legal_hold,
        ..wanted
    });
    steps.extend(wanted.filter(|wanted| *wanted != retention).map(|wanted| {
        wanted.validate()?;
        Ok(Step::Retention(wanted))
    }));
    Ok(steps)
}

fn connector_step(
    name: &str,
    mut table: Map<String, Value>,
    stored: Option<StoredConnector>,
) -> Result<Option<Step>> {
    let kind = table.remove("kind").context("it has no `kind`")?;
    let settings = ConnectorSettings::default().changed(&with_secrets(table.into())?)?;
    let new = StoredConnector::new(name, kind.as_str().unwrap_or_default(), settings)?;
    let Some(stored) = stored else {
        return Ok(Some(Step::AddConnector(new)));
    };
    ensure!(
        stored.kind == new.kind,
        "it is a {} connector, and a kind cannot be changed",
        stored.kind
    );
    let changed = stored.settings.differences(&new.settings);
    Ok((!changed.is_empty()).then_some(Step::ChangeConnector {
        name: new.name,
        settings: new.settings,
        changed,
    }))
}

/// Replaces each `{ env = "NAME" }` with that variable's value.
fn with_secrets(value: Value) -> Result<Value> {
    let Value::Object(table) = value else {
        return Ok(value);
    };
    match table
        .get("env")
        .and_then(Value::as_str)
        .filter(|_| table.len() == 1)
    {
        Some(name) => Ok(std::env::var(name)
            .ok()
            .with_context(|| format!("the variable {name} is not set"))?
            .into()),
        None => table
            .into_iter()
            .map(|(key, value)| Ok((key, with_secrets(value)?)))
            .collect(),
    }
}

impl Step {
    fn describe(&self) -> String {
        match self {
            Self::AddConnector(connector) => format!("add connector {}", connector.name),
            Self::ChangeConnector { name, changed, .. } => {
                format!(
                    "change connector {name}: {}",
                    Vec::from_iter(changed.iter().map(Name::as_str)).join(", ")
                )
            }
            Self::RemoveConnector(name) => format!("remove connector {name}"),
            Self::SaveMirror(stored) => format!("save mirror {}", stored.mirror.version()),
            Self::RemoveMirror(name) => format!("remove mirror {name}"),
            Self::Policy(_) => "change the policy".to_owned(),
            Self::Retention(_) => "change retention".to_owned(),
        }
    }

    async fn take(self, store: &Store) -> Result<()> {
        let actor = &Actor::CommandLine;
        match self {
            // Its secret is not printed, since this output often ends in a pipeline's log.
            Self::AddConnector(connector) => {
                store.add_connector(actor, &connector).await?;
                say(format_args!(
                    "  for its secret, run `connector rotate {} --revoke`",
                    connector.name
                ))
            }
            Self::ChangeConnector { name, settings, .. } => store
                .change_connector(actor, &name, &json!(settings))
                .await
                .map(drop),
            Self::RemoveConnector(name) => store.remove_connector(actor, &name).await,
            Self::SaveMirror(mirror) => store.save_mirror(actor, &mirror).await,
            Self::RemoveMirror(name) => store.remove_mirror(actor, &name).await,
            Self::Policy(policy) => store.choose_policy(actor, |_| Ok(policy)).await,
            Self::Retention(retention) => store.choose_retention(actor, |_| Ok(retention)).await,
        }
    }
}
