//! The backend that needs nothing installed: the runner as a child process, which confines each replay itself.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_trait::async_trait;
use sentinelsandbox_fixtures::runner;
use tokio::io::BufReader;
use tokio::process::Command;

use super::{Backend, Host, SandboxError, Streams};

pub struct Embedded {
    pub runner: PathBuf,
}

#[async_trait]
impl Backend for Embedded {
    fn name(&self) -> &'static str {
        "embedded"
    }

    fn host(&self) -> Host<'_> {
        Host::Embedded {
            runner: &self.runner,
        }
    }

    fn is_single_use(&self) -> bool {
        false
    }

    async fn launch(&self, arguments: &[&str]) -> Result<Streams, SandboxError> {
        spawn(&self.runner, runner::ENTRY, arguments)
    }

    async fn check(&self) -> Result<(), SandboxError> {
        Ok(tokio::fs::metadata(&self.runner).await.map(drop)?)
    }

    /// A runner ends with its standard input, and its child ends with it.
    async fn sweep(&self) -> Result<usize, SandboxError> {
        Ok(0)
    }
}

/// Starts the executable at one of its hidden entries.
pub fn spawn(runner: &Path, entry: &str, arguments: &[&str]) -> Result<Streams, SandboxError> {
    let mut child = Command::new(runner)
        .arg0("sentinelsandbox")
        .arg(entry)
        .args(arguments)
        // The gateway's environment holds its keys.
        .env_clear()
        .current_dir("/")
        // Ctrl-C is for the gateway, which lets running replays finish.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (writer, reader) = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .ok_or(io::Error::other("it has no pipes"))?;
    let teardown = Box::pin(async move { drop(child.kill().await) });
    Ok(Streams {
        reader: Box::pin(BufReader::new(reader)),
        writer: Box::pin(writer),
        teardown: Some(teardown),
    })
}
