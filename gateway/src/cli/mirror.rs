//! `mirror`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sentinelsandbox_engine::skeleton_from_openapi;

use super::{say, sources};
use crate::audit::Actor;
use crate::settings::Settings;
use crate::store::{Store, StoredMirror};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a mirror with every route and parameter of an OpenAPI file, for you to fill in
    Skeleton {
        /// OpenAPI 2 or 3, in JSON or YAML
        file: PathBuf,
        #[arg(long)]
        name: String,
        /// The host that requests address [default: the file's first server]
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

pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Skeleton { file, name, host } => {
            let description = sources::read_text(&file)?;
            let skeleton = skeleton_from_openapi(&description, &name, host.as_deref());
            say(skeleton
                .with_context(|| format!("cannot make a mirror from {}", file.display()))?
                .trim_end())
        }
        Command::Check { files } => files.iter().try_for_each(|file| {
            say(format_args!(
                "{}: {}",
                file.display(),
                read(file)?.mirror.version()
            ))
        }),
        Command::Add { file } => {
            let stored = read(&file)?;
            Store::open(&settings)
                .await?
                .save_mirror(&Actor::CommandLine, &stored)
                .await?;
            say(stored.mirror.version())
        }
        Command::List => {
            Store::open(&settings)
                .await?
                .mirrors()
                .await?
                .iter()
                .try_for_each(|stored| say(stored.mirror.version()))?;
            settings
                .policy_with_mirrors(&[])?
                .mirrors
                .iter()
                .try_for_each(|mirror| say(format_args!("{} (a file)", mirror.version())))
        }
        Command::Remove { name } => {
            Store::open(&settings)
                .await?
                .remove_mirror(&Actor::CommandLine, &name)
                .await?;
            say("removed")
        }
    }
}

pub fn read(file: &Path) -> Result<StoredMirror> {
    StoredMirror::parse(sources::read_text(file)?)
        .with_context(|| format!("the mirror {} is not valid", file.display()))
}
