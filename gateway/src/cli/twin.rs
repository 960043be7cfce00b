//! `twin`: drafts and checks the description of a twin.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use sentinelsandbox_engine::twin::{Twin, skeleton_from_compose, skeleton_from_image};

use super::backend::BackendFlag;
use super::output::say;
use super::sources;
use crate::judging::start_engine;
use crate::process::termination;
use crate::settings::Settings;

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
                        &sources::read_text(&file)?,
                        service.as_deref(),
                    )
                    .await?
                }
                None => skeleton_from_image(sandbox, &name, &image.unwrap_or_default()).await?,
            };
            say(draft.trim_end())
        }
        Command::Check { file, backend } => check(read(&file)?, &backend.apply(settings)).await,
    }
}

/// The twin that a file describes.
pub fn read(file: &Path) -> Result<Twin> {
    Twin::parse(&sources::read_text(file)?)
        .with_context(|| format!("{} is not a valid twin", file.display()))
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
        "{name} starts, answers and takes its steps, in {seconds:.1} s"
    ))?;
    for blind_spot in blind_spots {
        say(format_args!("It can never give no_effect: {blind_spot}."))?;
    }
    Ok(())
}
