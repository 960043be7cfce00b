//! `deliveries`: lists and resends verdicts that have not reached their SIEM.

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::cli::connector;
use crate::domain::{DEFAULT_DESTINATION, DeliveryState, StoredConnector};
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `deliveries`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the dead letters, or the deliveries in another state, the newest first
    List {
        /// Only this connector's
        connector: Option<String>,
        #[arg(long, default_value = "dead")]
        state: DeliveryState,
        /// The most to show for each connector
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Try the dead letters again, for another 72 hours
    Resend {
        /// Only this connector's
        connector: Option<String>,
    },
}

/// Runs `deliveries`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open_existing(&settings.store_location()).await?;
    match command {
        Command::List {
            connector,
            state,
            limit,
        } => {
            // A removed connector leaves its dead letters behind.
            let mut connectors = store.connector_history().await?;
            if let Some(wanted) = connector {
                connectors.retain(|(_, name)| *name == wanted);
                if connectors.is_empty() {
                    connector::named(&store, &wanted).await?;
                }
            }
            for (id, name) in connectors {
                for delivery in store.deliveries(&id, state, limit.into()).await? {
                    let mut error = delivery.last_error.unwrap_or_default();
                    if delivery.destination != DEFAULT_DESTINATION {
                        error = format!("to {}  {error}", delivery.destination);
                    }
                    say(format_args!(
                        "{}  {name}  attempts: {}  {error}",
                        delivery.job_id, delivery.attempts
                    ))?;
                }
            }
        }
        Command::Resend { connector } => {
            for connector in chosen(&store, connector).await? {
                say(format_args!(
                    "{}: {} queued again",
                    connector.name,
                    store.resend_dead(&Actor::CommandLine, &connector).await?
                ))?;
            }
        }
    }
    Ok(())
}

async fn chosen(store: &Store, name: Option<String>) -> Result<Vec<StoredConnector>> {
    match name {
        Some(name) => Ok(vec![connector::named(store, &name).await?]),
        None => store.connectors().await,
    }
}
