//! `images`: builds the sandbox images.

use std::path::Path;

use anyhow::{Result, ensure};
use sentinelsandbox_engine::{
    BackendChoice, Engine, ImageKind, Policy, SandboxSettings, build_image_in,
};

use super::output::say;
use crate::judging::OWN_EXECUTABLE;
use crate::settings::Settings;

/// The subcommands of `images`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Build the minimal image from this executable, with no registry, and print its tag
    Build {
        /// Build the full image instead, with every installed interpreter, and test the fixtures on it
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
    let tag = build_image_in(namespace, &kind, Path::new(OWN_EXECUTABLE), show_progress).await?;
    if full {
        test_fixtures(&tag, settings.sandbox).await?;
    }
    say(tag)
}

/// Fails unless every fixture works in this image. Another base may have other versions of the
/// interpreters, and a fixture that no attack acts on would clear attacks.
async fn test_fixtures(tag: &str, mut settings: SandboxSettings) -> Result<()> {
    settings.backend = BackendChoice::Docker;
    settings.image = Some(tag.to_owned());
    settings.warm = 0;
    let engine = Engine::start(Policy::default(), &settings, OWN_EXECUTABLE.into()).await?;
    let tests = engine.test_fixtures().await;
    engine.stop().await;

    let mut faults = Vec::new();
    for test in tests? {
        let subject = format!("{} on {}", test.class, test.interpreter.title());
        match test.fault {
            None => eprintln!("Tested {subject}"),
            Some(fault) => faults.push(format!("{subject}: {fault}")),
        }
    }
    ensure!(
        faults.is_empty(),
        "do not use {tag}, in which these fixtures fail:\n{}",
        faults.join("\n")
    );
    Ok(())
}
