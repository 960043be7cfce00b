//! `twin`: drafts, checks and stores twins, and lists their findings.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use sentinelsandbox_engine::twin::{Twin, skeleton_from_compose, skeleton_from_image};

use super::backend::BackendFlag;
use super::named_file;
use super::output::say;
use crate::audit::Actor;
use crate::domain::StoredTwin;
use crate::judging::start_engine;
use crate::process::termination;
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `twin`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a draft of a twin's file, for you to fill in
    Skeleton {
        /// The twin's name
        #[arg(long)]
        name: String,
        /// A local image of the application, by tag or id
        #[arg(long, required_unless_present = "compose", conflicts_with = "compose")]
        image: Option<String>,
        /// A Compose file whose images are local
        #[arg(long, value_name = "FILE")]
        compose: Option<PathBuf>,
        /// The application's service in that file [default: the first that is no database]
        #[arg(long, requires = "compose")]
        service: Option<String>,
    },
    /// Start a twin and take its steps, and say what is wrong
    Check {
        /// The twin's file
        file: PathBuf,
        #[command(flatten)]
        backend: BackendFlag,
    },
    /// Put a twin in the database, for every worker, in place of any of its name
    Add {
        /// The twin's file
        file: PathBuf,
    },
    /// List the twins in the database, each with its findings
    List,
    /// Remove a twin from the database
    Remove {
        /// The twin's name
        name: String,
    },
}

/// Runs `twin`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Skeleton {
            name,
            image,
            compose,
            service,
        } => {
            let sandbox = &settings.sandbox;
            let draft = match compose {
                Some(file) => {
                    skeleton_from_compose(
                        sandbox,
                        &name,
                        &named_file::read_text(&file)?,
                        service.as_deref(),
                    )
                    .await?
                }
                None => skeleton_from_image(sandbox, &name, &image.unwrap_or_default()).await?,
            };
            say(draft.trim_end())
        }
        Command::Check { file, backend } => {
            check(read(&file)?.twin, &backend.apply(settings)).await
        }
        Command::Add { file } => add(&read(&file)?, &settings).await,
        Command::List => list(&Store::open(&settings.store_location()).await?).await,
        Command::Remove { name } => {
            let store = Store::open(&settings.store_location()).await?;
            store.remove_twin(&Actor::CommandLine, &name).await?;
            say("removed")
        }
    }
}

/// The twin that a file describes.
pub fn read(file: &Path) -> Result<StoredTwin> {
    StoredTwin::parse(named_file::read_text(file)?)
        .with_context(|| format!("{} is not a valid twin", file.display()))
}

async fn add(stored: &StoredTwin, settings: &Settings) -> Result<()> {
    let store = Store::open(&settings.store_location()).await?;
    let rechecks = store.save_twin(&Actor::CommandLine, stored).await?;
    if let Some(image) = settings.twins.refused_image(&stored.twin) {
        eprintln!(
            "A worker with these settings will not start it: add {image} to `twins.allowed_images`."
        );
    }
    match rechecks {
        0 => say(format_args!("saved {}", stored.twin.name())),
        _ => say(format_args!(
            "saved {}; earlier attacks to replay on it: {rechecks}",
            stored.twin.name()
        )),
    }
}

async fn list(store: &Store) -> Result<()> {
    for StoredTwin { twin, .. } in store.twins().await? {
        let hosts = twin.hosts().join(", ");
        say(format_args!("{}  {hosts}  {}", twin.name(), twin.image()))?;
        for finding in store.findings(&twin).await? {
            let flaw = &finding.flaw;
            say(format_args!(
                "  {:10}  {:14}  {}  {}  attacks: {}",
                finding.state.code(),
                flaw.class,
                flaw.route,
                flaw.parameter,
                finding.attacks
            ))?;
        }
    }
    Ok(())
}

async fn check(twin: Twin, settings: &Settings) -> Result<()> {
    let termination = termination()?;
    let engine = start_engine(settings, &[]).await?;
    let name = twin.name().to_owned();
    let mut session = engine.twin_session(twin, &settings.twins);
    let started = Instant::now();
    let outcome = tokio::select! {
        outcome = session.prepare() => outcome.map_err(anyhow::Error::from),
        () = termination => Err(anyhow::anyhow!("interrupted")),
    };
    let seconds = started.elapsed().as_secs_f32();
    let blind_spots = session.blind_spots().to_vec();
    drop(session);
    engine.stop().await;
    outcome?;

    say(format_args!(
        "{name} starts and answers, with any steps taken, in {seconds:.1} s"
    ))?;
    for blind_spot in blind_spots {
        say(format_args!("It can never give no_effect: {blind_spot}."))?;
    }
    Ok(())
}
