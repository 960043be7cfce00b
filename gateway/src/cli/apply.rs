//! `apply`: connectors, mirrors, twins, policy and retention from a file kept in git.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_engine::Policy;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::output::say;
use crate::audit::Actor;
use crate::cli::{named_file, retention};
use crate::domain::{
    ConnectorSettings, PolicyChoices, RetentionChoices, StoredConnector, StoredMirror, StoredTwin,
};
use crate::settings::{Settings, from_toml};
use crate::store::Store;
use crate::support::name::Name;

/// The arguments of `apply`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file; see docs/administration.md
    file: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove the connectors and mirrors that the file does not name, and the twins if it has a `twins` list
    #[arg(long)]
    prune: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    retention: Option<RetentionChoices>,
    policy: Option<PolicyChoices>,
    /// Mirror files, relative to this one.
    #[serde(default)]
    mirrors: Vec<PathBuf>,
    /// Twins' files, likewise. A file that is silent on them prunes none.
    twins: Option<Vec<PathBuf>>,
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
    SaveTwin(Box<StoredTwin>),
    RemoveTwin(String),
    Policy(PolicyChoices),
    Retention(RetentionChoices),
}

/// Runs `apply`.
pub async fn run(arguments: Arguments, settings: Settings) -> Result<()> {
    let wanted: Wanted = from_toml(&named_file::read_text(&arguments.file)?)
        .with_context(|| format!("cannot apply {}", arguments.file.display()))?;
    ensure!(
        !arguments.prune || !wanted.connectors.is_empty(),
        "the file names no connector, so --prune would remove them all"
    );
    let store = Store::open(&settings.store_location()).await?;
    let mut steps = Vec::new();
    let mut problems = String::new();
    for planned in plan(wanted, &arguments, &store).await? {
        match planned {
            Ok(step) => steps.push(step),
            Err(problem) => problems += &format!("\n  {problem:#}"),
        }
    }
    ensure!(
        problems.is_empty(),
        "nothing was changed, because:{problems}"
    );
    if steps.is_empty() {
        return say("nothing to change");
    }

    // A dry run gathers the retentions that it would have set, to count what they would delete.
    let mut choices = store.retention_choices().await?;
    let mut raw_retentions = BTreeMap::new();
    let mood = if arguments.dry_run { "would " } else { "" };
    for step in steps {
        // A reader that has gone, such as `head`, must not stop the changes halfway.
        let _ = say(format_args!("{mood}{}", step.describe()));
        if !arguments.dry_run {
            step.take(&store).await?;
        } else if let Step::Retention(chosen) = step {
            choices = chosen;
        } else if let Step::ChangeConnector { name, settings, .. } = step {
            raw_retentions.insert(name, settings.raw_retention);
        }
    }
    let expired = store
        .preview_purge(settings.default_retention(), &choices, &raw_retentions)
        .await?;
    retention::count("The next sweep would delete", &expired)
}

/// The steps that would make the installation match the file, each with any problem in its place.
/// All are checked before any is taken.
async fn plan(wanted: Wanted, arguments: &Arguments, store: &Store) -> Result<Vec<Result<Step>>> {
    let mut steps = Vec::new();
    // What the file names is taken out of these two, so that what is left can be pruned.
    let mut connectors = BTreeMap::new();
    for stored in store.connectors().await? {
        connectors.insert(stored.name.clone(), stored);
    }
    let mut mirrors = BTreeMap::new();
    for stored in store.mirrors().await? {
        mirrors.insert(stored.mirror.name().to_owned(), stored.toml);
    }

    for (name, table) in wanted.connectors {
        match connector_step(&name, table, connectors.remove(&name)) {
            Ok(None) => {}
            Ok(Some(step)) => steps.push(Ok(step)),
            Err(problem) => steps.push(Err(problem.context(format!("connector {name}")))),
        }
    }
    for file in wanted.mirrors {
        match super::mirror::read(&arguments.file.with_file_name(file)) {
            Ok(new) => {
                if mirrors.remove(new.mirror.name()).as_ref() != Some(&new.toml) {
                    steps.push(Ok(Step::SaveMirror(new)));
                }
            }
            Err(problem) => steps.push(Err(problem)),
        }
    }
    if arguments.prune {
        for name in connectors.into_keys() {
            steps.push(Ok(Step::RemoveConnector(name)));
        }
        for name in mirrors.into_keys() {
            steps.push(Ok(Step::RemoveMirror(name)));
        }
    }
    if let Some(files) = wanted.twins {
        steps.extend(twin_steps(files, arguments, store).await?);
    }
    if let Some(policy) = wanted.policy
        && policy != store.policy_choices().await?
    {
        let checked = policy.over(Policy::default()).validate();
        steps.push(checked.map(|()| Step::Policy(policy)).map_err(Into::into));
    }
    if let Some(mut retention) = wanted.retention {
        let present = store.retention_choices().await?;
        // A hold is a legal matter, which a file that is silent on it must not end.
        if present.legal_hold && !retention.legal_hold {
            eprintln!(
                "The legal hold stays on. Only `retention set --legal-hold false` or the console ends it."
            );
            retention.legal_hold = true;
        }
        if retention != present {
            let checked = retention.validate();
            steps.push(
                checked
                    .map(|()| Step::Retention(retention))
                    .map_err(Into::into),
            );
        }
    }
    Ok(steps)
}

async fn twin_steps(
    files: Vec<PathBuf>,
    arguments: &Arguments,
    store: &Store,
) -> Result<Vec<Result<Step>>> {
    let mut steps = Vec::new();
    let mut unnamed = BTreeMap::new();
    for stored in store.twins().await? {
        unnamed.insert(stored.twin.name().to_owned(), stored.toml);
    }
    for file in files {
        match super::twin::read(&arguments.file.with_file_name(file)) {
            Ok(new) => {
                if unnamed.remove(new.twin.name()).as_ref() != Some(&new.toml) {
                    steps.push(Ok(Step::SaveTwin(Box::new(new))));
                }
            }
            Err(problem) => steps.push(Err(problem)),
        }
    }
    if arguments.prune {
        steps.extend(unnamed.into_keys().map(|name| Ok(Step::RemoveTwin(name))));
    }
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
    if changed.is_empty() {
        return Ok(None);
    }
    Ok(Some(Step::ChangeConnector {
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
    if table.len() == 1
        && let Some(Value::String(name)) = table.get("env")
    {
        let secret = std::env::var(name)
            .ok()
            .with_context(|| format!("the variable {name} is not set"))?;
        return Ok(secret.into());
    }
    let mut filled = Map::new();
    for (key, value) in table {
        filled.insert(key, with_secrets(value)?);
    }
    Ok(filled.into())
}

impl Step {
    fn describe(&self) -> String {
        match self {
            Self::AddConnector(connector) => format!("add connector {}", connector.name),
            Self::ChangeConnector { name, changed, .. } => {
                let keys: Vec<_> = changed.iter().map(Name::as_str).collect();
                format!("change connector {name}: {}", keys.join(", "))
            }
            Self::RemoveConnector(name) => format!("remove connector {name}"),
            Self::SaveMirror(stored) => format!("save mirror {}", stored.mirror.version()),
            Self::RemoveMirror(name) => format!("remove mirror {name}"),
            Self::SaveTwin(stored) => format!("save twin {}", stored.twin.name()),
            Self::RemoveTwin(name) => format!("remove twin {name}"),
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
            Self::ChangeConnector { name, settings, .. } => {
                store
                    .change_connector(actor, &name, &json!(settings))
                    .await?;
                Ok(())
            }
            Self::RemoveConnector(name) => store.remove_connector(actor, &name).await.map(drop),
            Self::SaveMirror(mirror) => store.save_mirror(actor, &mirror).await,
            Self::RemoveMirror(name) => store.remove_mirror(actor, &name).await,
            Self::SaveTwin(twin) => store.save_twin(actor, &twin).await.map(drop),
            Self::RemoveTwin(name) => store.remove_twin(actor, &name).await,
            Self::Policy(policy) => store.choose_policy(actor, |_| Ok(policy)).await,
            Self::Retention(retention) => store.choose_retention(actor, |_| Ok(retention)).await,
        }
    }
}
