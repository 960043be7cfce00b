//! `database`: checks the database for damage, and moves it to PostgreSQL.

use anyhow::{Result, bail};

use super::output::say;
use crate::audit::Actor;
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `database`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Read every row, and name those that are damaged
    Check {
        /// Remove them. A setting returns to its default, and a job goes with its alert
        #[arg(long)]
        remove: bool,
    },
    /// Move the data folder's SQLite installation to the empty PostgreSQL database in `database_url`
    Move,
}

/// Runs `database`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Check { remove } => check(remove, &settings).await,
        Command::Move => move_to_postgres(&settings).await,
    }
}

async fn check(remove: bool, settings: &Settings) -> Result<()> {
    let store = Store::open_existing(&settings.store_location()).await?;
    let all = store.all_damage().await?;
    if all.is_empty() {
        return say("No row is damaged.");
    }
    if !remove {
        for damage in &all {
            say(format_args!("damaged  {damage}"))?;
        }
        bail!("restore a backup, or run `database check --remove`");
    }
    for damage in all {
        let name = damage.to_string();
        store.remove_damage(&Actor::CommandLine, damage).await?;
        say(format_args!("removed  {name}"))?;
    }
    Ok(())
}

async fn move_to_postgres(settings: &Settings) -> Result<()> {
    let location = settings.store_location();
    for (table, rows) in Store::move_to_postgres(&Actor::CommandLine, &location).await? {
        say(format_args!("{rows:>10}  {table}"))?;
    }
    say("PostgreSQL has every row, and the SQLite database takes no more work.")?;
    let trail = Store::open(&location).await?.verify_audit().await??;
    say(format_args!(
        "The audit trail is whole, with {} entries. Start `serve` with the same `database_url` and key ring.\n\
         Retention does not reach the old sentinelsandbox.db in {}, so delete it once all is well.",
        trail.entries,
        settings.data_dir.display()
    ))
}
