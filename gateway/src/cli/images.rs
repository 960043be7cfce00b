//! `images`: builds the sandbox images.

use std::path::Path;

use anyhow::Result;
use sentinelsandbox_engine::{ImageKind, build_image_in};

use super::output::say;
use crate::judging::OWN_EXECUTABLE;
use crate::settings::Settings;

/// The subcommands of `images`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Build the minimal image from this executable, with no registry, and print its tag
    Build {
        /// Build the full image instead, with MariaDB, PostgreSQL, PHP and bash
        #[arg(long)]
        full: bool,
        /// The Debian image that the full one starts from
        #[arg(
            long,
            value_name = "IMAGE",
            default_value = "debian:bookworm-slim",
            requires = "full"
        )]
        base: String,
    },
}

/// Runs `images`.
pub async fn run(Command::Build { full, base }: Command, settings: Settings) -> Result<()> {
    let kind = if full {
        ImageKind::Full { base }
    } else {
        ImageKind::Minimal
    };
    let namespace = settings.sandbox.image_namespace.as_deref();
    let show_progress = |output: &str| eprint!("{output}");
    say(build_image_in(namespace, &kind, Path::new(OWN_EXECUTABLE), show_progress).await?)
}
