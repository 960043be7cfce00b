//! `lab`: opens a disposable shell in a hardened container or a virtual machine.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rustix::termios::{self, OptionalActions, Termios};
use sentinelsandbox_engine::files::Lab;
use tokio::signal::unix::{SignalKind, signal};

use super::output::say;
use crate::process::termination;
use crate::settings::Settings;

/// The arguments of `lab`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A folder to show at /mnt, read-only
    #[arg(long, value_name = "DIR")]
    mount: Option<PathBuf>,
    /// A local image with a shell [default: the full sandbox image]
    #[arg(long)]
    image: Option<String>,
    /// Open it in the virtual machine, which gets a copy of the folder
    #[arg(long, conflicts_with = "image")]
    vm: bool,
}

/// Runs `lab`.
pub async fn run(Arguments { mount, image, vm }: Arguments, settings: Settings) -> Result<()> {
    if let Some(folder) = &mount {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    let termination = termination()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let (sandbox, folder) = (&settings.sandbox, mount.as_deref());
    let lab = if vm {
        Lab::create_in_virtual_machine(sandbox, folder, has_terminal).await?
    } else {
        Lab::create(sandbox, image.as_deref(), folder, has_terminal).await?
    };
    let session = async {
        let _raw = if has_terminal {
            Some(RawTerminal::enter()?)
        } else {
            None
        };
        let size = termios::tcgetwinsize(io::stdout())
            .ok()
            .map(|size| (size.ws_row, size.ws_col));
        anyhow::Ok(
            lab.converse(unbuffered(io::stdin())?, unbuffered(io::stdout())?, size)
                .await?,
        )
    };
    let outcome = tokio::select! {
        outcome = session => outcome,
        () = termination => Ok(()),
        _ = hangup.recv() => Ok(()),
    };
    let changes = lab.close().await?;
    outcome?;
    say(if changes.is_empty() {
        "The lab is gone. Nothing had changed."
    } else {
        "The lab is gone, with these changes:"
    })?;
    changes
        .iter()
        .try_for_each(|change| say(format_args!("  {:8}  {}", change.kind.code(), change.path)))
}

fn unbuffered(stream: impl AsFd) -> io::Result<tokio::fs::File> {
    Ok(std::fs::File::from(stream.as_fd().try_clone_to_owned()?).into())
}

/// Passes every key to the shell, Ctrl-C included, until it is dropped.
struct RawTerminal(Termios);

impl RawTerminal {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        // What the lab's output made the terminal type must not reach the user's own shell.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
    }
}
