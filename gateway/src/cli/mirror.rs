//! `mirror`: drafts, checks and stores mirrors.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use sentinelsandbox_engine::{MirrorDraft, skeleton_from_openapi};

use super::output::say;
use crate::audit::Actor;
use crate::cli::{named_file, sources};
use crate::domain::StoredMirror;
use crate::judging::data_folder;
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `mirror`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a mirror with every route and parameter of an OpenAPI file or a log, for you to fill in
    Skeleton {
        /// OpenAPI 2 or 3, in JSON or YAML
        file: PathBuf,
        /// Read the file as a WAF's log instead, in any known format
        #[arg(long)]
        log: bool,
        #[arg(long)]
        name: String,
        /// The host that requests address [default: the file's first server, or every host in a log]
        #[arg(long)]
        host: Option<String>,
    },
    /// Check mirror files, and change nothing
    Check {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Put a mirror in the database, for every worker, in place of any of its name
    Add { file: PathBuf },
    /// List the mirrors in the database and in the data folder's `mirrors` folder
    List,
    /// Remove a mirror from the database
    Remove {
        /// The mirror's name
        name: String,
    },
}

/// Runs `mirror`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Skeleton {
            file,
            log,
            name,
            host,
        } => {
            let skeleton = if log {
                draft_from_log(&file)?.to_toml(&name, host.as_deref())
            } else {
                skeleton_from_openapi(&named_file::read_text(&file)?, &name, host.as_deref())
            };
            say(skeleton
                .with_context(|| format!("cannot make a mirror from {}", file.display()))?
                .trim_end())
        }
        Command::Check { files } => {
            for file in &files {
                let version = read(file)?.mirror.version();
                say(format_args!("{}: {version}", file.display()))?;
            }
            Ok(())
        }
        Command::Add { file } => {
            let stored = read(&file)?;
            Store::open(&settings.store_location())
                .await?
                .save_mirror(&Actor::CommandLine, &stored)
                .await?;
            say(stored.mirror.version())
        }
        Command::List => {
            let store = Store::open(&settings.store_location()).await?;
            for stored in store.mirrors().await? {
                say(stored.mirror.version())?;
            }
            let local = data_folder::policy_with_mirrors(&settings, &[])?;
            for mirror in local.mirrors.iter() {
                say(format_args!("{} (a file)", mirror.version()))?;
            }
            Ok(())
        }
        Command::Remove { name } => {
            Store::open(&settings.store_location())
                .await?
                .remove_mirror(&Actor::CommandLine, &name)
                .await?;
            say("removed")
        }
    }
}

/// A record that cannot be read is reported, and costs the draft only its own route.
fn draft_from_log(file: &Path) -> Result<MirrorDraft> {
    let mut draft = MirrorDraft::default();
    sources::Arguments::of(file).each_alert(&ProgressBar::hidden(), |alert| {
        draft.add(&alert);
        Ok(())
    })?;
    Ok(draft)
}

/// Reads and checks a mirror file.
pub fn read(file: &Path) -> Result<StoredMirror> {
    StoredMirror::parse(named_file::read_text(file)?)
        .with_context(|| format!("the mirror {} is not valid", file.display()))
}
