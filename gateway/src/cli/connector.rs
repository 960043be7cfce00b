//! `connector`: adds, changes and tests connectors.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use sentinelsandbox_connectors::VENDORS;
use serde_json::{Value, json};
use url::Url;

use super::output::say;
use crate::audit::Actor;
use crate::cli::named_file;
use crate::connector::{Connector, ConnectorView, Playbook};
use crate::domain::{ConnectorSettings, DEFAULT_RATE_LIMIT, DestinationView, StoredConnector};
use crate::settings::Settings;
use crate::store::{Damaged, Store};

/// The subcommands of `connector`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a connector, and print its path and secret. The secret is shown only this once
    Add {
        /// The connector's name
        name: String,
        /// The system that sends to it
        #[arg(long, value_parser = PossibleValuesParser::new(VENDORS.iter().map(|vendor| vendor.name)))]
        kind: String,
        /// How its sender proves itself. Entra tokens are set up with `connector set`
        #[arg(long, default_value = "hmac", value_parser = ["hmac", "better_webhooks", "bearer", "basic", "url_token"])]
        auth: String,
        /// Requests a second; 0 for no limit
        #[arg(long, value_name = "N", default_value_t = DEFAULT_RATE_LIMIT)]
        rate_limit: u32,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the connectors
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Change settings, such as the destinations, from a JSON file. It takes effect at once
    Set {
        /// The connector's name
        name: String,
        /// The settings to change; `-` is standard input
        #[arg(long)]
        file: PathBuf,
    },
    /// Make a new secret. The one before it works until the next rotation
    Rotate {
        /// The connector's name
        name: String,
        /// Stop accepting the old secret now
        #[arg(long)]
        revoke: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a connector. Its waiting alerts are still judged, but nothing more is delivered
    Remove {
        /// The connector's name
        name: String,
    },
    /// Show why its requests were refused, or its records skipped, in the last week
    Refusals {
        /// The connector's name
        name: String,
    },
    /// Check each destination's address and credentials
    Test {
        /// The connector's name
        name: String,
    },
    /// Show the alerts that a body would give, and what they lack. Nothing is stored
    Preview {
        /// The connector's name
        name: String,
        /// A webhook's body; `-` is standard input
        file: PathBuf,
    },
    /// Write the files to install in the connector's SIEM, with its address filled in
    Playbook {
        /// The connector's name
        name: String,
        /// The gateway's address as the SIEM reaches it [default: the `public_url` setting]
        #[arg(long)]
        url: Option<Url>,
        /// The folder to write into
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

/// Runs `connector`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open(&settings.store_location()).await?;
    let actor = &Actor::CommandLine;
    match command {
        Command::Add {
            name,
            kind,
            auth,
            rate_limit,
            json,
        } => {
            let chosen = ConnectorSettings::default()
                .changed(&json!({"auth": {"mode": auth}, "rate_limit": rate_limit}))?;
            let connector = StoredConnector::new(&name, &kind, chosen)?;
            store.add_connector(actor, &connector).await?;
            show_secret(&connector, json)
        }
        Command::List { json } => {
            for view in ConnectorView::all(&store).await? {
                list(&view, json)?;
            }
            for name in store.damaged_connectors().await? {
                eprintln!("{}", Damaged(format!("the connector {name}")));
            }
            Ok(())
        }
        Command::Set { name, file } => {
            let changes: Value = serde_json::from_str(&named_file::read_text(&file)?)
                .context("the settings are not JSON")?;
            let changed = store
                .change_connector(actor, &named(&store, &name).await?.name, &changes)
                .await?;
            say(format_args!(
                "{:#}",
                json!(ConnectorView::of(&store, changed).await?)
            ))
        }
        Command::Rotate { name, revoke, json } => {
            let name = named(&store, &name).await?.name;
            show_secret(&store.rotate_secret(actor, &name, revoke).await?, json)
        }
        Command::Remove { name } => {
            // A damaged connector cannot be read, and can still be removed.
            if !store.damaged_connectors().await?.contains(&name) {
                named(&store, &name).await?;
            }
            match store.remove_connector(actor, &name).await? {
                0 => say("removed"),
                waiting => say(format_args!(
                    "removed; {waiting} verdicts had not been delivered, and `deliveries list {name}` shows them"
                )),
            }
        }
        Command::Refusals { name } => {
            let connector = named(&store, &name).await?;
            for refused in store.refusals(&connector.id).await? {
                let at = refused.last_at.format("%F %T");
                let source = refused.source.as_deref().unwrap_or("-");
                say(format_args!(
                    "{at}  {:>6}x  {source}  {}",
                    refused.requests, refused.message
                ))?;
            }
            Ok(())
        }
        Command::Test { name } => {
            let connector = Connector::new(named(&store, &name).await?, settings.proxy())?;
            let outcome = connector
                .test_destinations()
                .await
                .map_err(anyhow::Error::msg);
            outcome.context("the destination does not work")?;
            connector.routes.iter().try_for_each(|route| {
                let address = route.destination.address();
                say(format_args!(
                    "{address} answers, and accepts the connector's credentials"
                ))
            })
        }
        Command::Preview { name, file } => {
            let connector = Connector::new(named(&store, &name).await?, None)?;
            say(format_args!(
                "{:#}",
                json!(connector.preview(&named_file::read_whole(&file)?)?)
            ))
        }
        Command::Playbook { name, url, out } => {
            let connector = named(&store, &name).await?;
            let url = url
                .or(settings.public_url)
                .context("give --url, the gateway's address as the SIEM reaches it")?;
            let written =
                Playbook::new(&connector, url.as_str().trim_end_matches('/'))?.write(&out)?;
            written.iter().try_for_each(|file| say(file.display()))
        }
    }
}

/// The connector of this name, or an error that says where to look for it.
pub async fn named(store: &Store, name: &str) -> Result<StoredConnector> {
    let unknown = || {
        format!("there is no connector named {name:?}; see `connector list`, and check --data-dir")
    };
    store.connector(name).await?.with_context(unknown)
}

fn show_secret(connector: &StoredConnector, json: bool) -> Result<()> {
    let path = connector.path();
    let secret = connector
        .secrets
        .first()
        .context("the connector has no secret")?;
    if let Some(weakness) = connector.settings.auth.weakness() {
        eprintln!(
            "This mode is weaker than HMAC: {weakness}. Use TLS, and consider `allowed_sources`."
        );
    }
    if json {
        say(json!({"path": path, "secret": secret}))
    } else {
        say(format_args!(
            "Path:    {path}\nSecret:  {secret}\nThe secret is not shown again. Next: `connector playbook {} --url GATEWAY --out DIR`.",
            connector.name
        ))
    }
}

fn list(view: &ConnectorView, json: bool) -> Result<()> {
    if json {
        return say(json!(view));
    }
    let mut auth = view.settings.auth.mode();
    if view.auth_weakness.is_some() {
        auth += " (weaker)";
    }
    let shown = |to: &DestinationView| format!("{} {}", to.kind, to.address);
    let mut destination = Vec::from_iter(view.destinations.iter().map(shown)).join("; ");
    if destination.is_empty() {
        destination.push('-');
    }
    say(format!(
        "{:20}  {:8}  {auth:18}  {destination}  {}",
        view.name,
        view.kind,
        view.warnings.join("; ")
    )
    .trim_end())
}
