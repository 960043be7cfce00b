//! `images`: builds the sandbox images.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sentinelsandbox_engine::{
    BackendChoice, Engine, ImageKind, Policy, SandboxSettings, build_image_in, save_image,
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
        #[arg(long, group = "from_debian")]
        full: bool,
        /// Build the virtual machine for running files instead, and run the isolation proofs in it
        #[arg(long, group = "from_debian")]
        vm: bool,
        /// The Debian image that the full one or the virtual machine starts from
        #[arg(
            long,
            value_name = "IMAGE",
            default_value = "debian:bookworm-slim",
            requires = "from_debian"
        )]
        base: String,
        /// Also write the image to this file, for a registry or a cluster's nodes
        #[arg(long, value_name = "FILE")]
        archive: Option<PathBuf>,
    },
}

/// Runs `images`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let Command::Build {
        full,
        vm,
        base,
        archive,
    } = command;
    let kind = if full {
        ImageKind::Full { base }
    } else if vm {
        ImageKind::VirtualMachine { base }
    } else {
        ImageKind::Minimal
    };
    let namespace = settings.sandbox.image_namespace.as_deref();
    let show_progress = |output: &str| eprint!("{output}");
    let tag = build_image_in(namespace, &kind, Path::new(OWN_EXECUTABLE), show_progress).await?;
    if full {
        test_fixtures(&tag, settings.sandbox).await?;
    } else if vm {
        prove_machine(&tag, settings.sandbox).await?;
    }
    if let Some(path) = archive {
        let file = tokio::fs::File::create(&path).await;
        let file = file.with_context(|| format!("{} cannot be written", path.display()))?;
        save_image(&tag, file).await?;
    }
    say(tag)
}

/// Fails unless a restored guest keeps every promise. Another base may have another kernel.
async fn prove_machine(tag: &str, mut settings: SandboxSettings) -> Result<()> {
    settings.backend = BackendChoice::Docker;
    settings.warm = 0;
    let engine = Engine::start(Policy::default(), &settings, OWN_EXECUTABLE.into()).await?;
    let proved = engine.prove_virtual_machine().await;
    engine.stop().await;

    let (machine, proofs) = proved?;
    for proof in &proofs {
        if let Some(breach) = &proof.breach {
            bail!(
                "do not use {tag}: it is not so that {}: {breach}",
                proof.promise
            );
        }
    }
    eprintln!("The isolation proofs hold in {}", machine.backend);
    Ok(())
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
