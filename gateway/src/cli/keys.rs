//! `keys`: makes and rotates the keys of the ring.

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::keys::{RELOAD_PERIOD, new_key};
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `keys`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new key, as a line for a key ring
    Generate,
    /// Show how many stored values each key of the ring seals
    Status,
    /// Add a key to the ring's file, and seal everything with it. A running gateway needs no
    /// restart
    Rotate,
    /// Seal everything with the ring's last key, after you have added one yourself
    Reseal,
}

/// Runs `keys`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    if matches!(command, Command::Generate) {
        return say(new_key());
    }
    let store = Store::open_existing(&settings.store_location()).await?;
    if matches!(command, Command::Rotate) {
        store.keys.add_key()?;
        // By then, running processes seal with the new key too.
        tokio::time::sleep(RELOAD_PERIOD * 2).await;
    }
    if !matches!(command, Command::Status) {
        let damaged = store.reseal(&Actor::CommandLine).await?;
        if damaged > 0 {
            eprintln!("{damaged} damaged values were left as they are; see `database check`.");
        }
        eprintln!(
            "Back up the ring. Remove a line that seals nothing once no backup that you keep needs it."
        );
    }
    let mut in_use = store.key_use().await?;
    for (id, line) in store.keys.ids().iter().zip(1..) {
        say(format_args!(
            "line {line}: key {} seals {} values",
            hex::encode(id),
            in_use.remove(id).unwrap_or(0)
        ))?;
    }
    for (id, values) in &in_use {
        say(format_args!(
            "missing: key {} seals {values} values",
            hex::encode(id)
        ))?;
    }
    Ok(())
}
