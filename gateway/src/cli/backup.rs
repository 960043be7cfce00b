//! `backup` and `restore`: copy a SQLite database, and put a copy back.

use std::path::Path;

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::settings::Settings;
use crate::store::Store;

/// Runs `backup`.
pub async fn back_up(file: &Path, settings: Settings) -> Result<()> {
    let location = settings.store_location();
    Store::back_up(&Actor::CommandLine, &location, file).await?;
    let ring = match location.keys {
        Some(_) => "the `keys` setting".to_owned(),
        None => location.ring_file().display().to_string(),
    };
    say(format_args!(
        "Wrote {}.\nIt holds no key, and cannot be restored without the key ring: keep a copy of {ring}, in another place.\n\
         Retention does not reach into backups, and this one holds today's raw alerts, encrypted.",
        file.display()
    ))
}

/// Runs `restore`.
pub async fn restore(file: &Path, settings: Settings) -> Result<()> {
    Store::restore(&Actor::CommandLine, &settings.store_location(), file).await?;
    say(format_args!(
        "Restored into {}. Run `audit verify`, and then `serve`.",
        settings.data_dir.display()
    ))
}
