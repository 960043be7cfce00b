//! The backend that needs nothing installed: this executable, as a child process.
//!
//! Nothing confines that process from outside. It interprets no input until it, or a child that it
//! forks, has confined itself so that it can open no file and start nothing. That is stricter than
//! a spec's storage and thread limit, and it sets its own cap on memory.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use sentinelsandbox_fixtures::runner;
use sentinelsandbox_protocol::analysis;
use tokio::io::BufReader;
use tokio::process::{Child, Command};

use crate::sandbox::backend::{Backend, Capabilities, Control, Streams};
use crate::sandbox::error::SandboxError;
use crate::sandbox::spec::{EntryPoint, SandboxSpec};

pub struct EmbeddedBackend {
    executable: PathBuf,
}

impl EmbeddedBackend {
    pub fn new(executable: PathBuf) -> Self {
        Self { executable }
    }
}

#[async_trait]
impl Backend for EmbeddedBackend {
    fn name(&self) -> &'static str {
        "embedded"
    }

    fn product_image(&self) -> Option<&str> {
        None
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_container: false,
            offers_own_kernel: false,
            has_own_kernel: false,
            pod: None,
        }
    }

    async fn launch(&self, spec: &SandboxSpec) -> Result<Streams, SandboxError> {
        let mut command = Command::new(&self.executable);
        match &spec.entry {
            _ if !spec.is_plain() => return Err(no_container()),
            EntryPoint::Command(_) | EntryPoint::Supervisor => return Err(no_container()),
            EntryPoint::Runner(task) => command.arg(runner::ENTRY).args(task.arguments()),
            EntryPoint::Analyser => command.arg(analysis::ENTRY),
        };
        let mut child = command
            .arg0("sentinelsandbox")
            // The gateway's environment holds its keys.
            .env_clear()
            .current_dir("/")
            // Ctrl-C is for the gateway, which lets running replays finish.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::Error::other("it has no pipes").into());
        };
        Ok(Streams {
            reader: Box::pin(BufReader::new(output)),
            writer: Box::pin(input),
            control: Box::new(child),
        })
    }

    /// No sandbox here has a kernel of its own, so there is nothing to compare a release with.
    async fn host_kernel(&self) -> Result<Option<String>, SandboxError> {
        Ok(None)
    }

    async fn check(&self) -> Result<(), SandboxError> {
        tokio::fs::metadata(&self.executable).await?;
        Ok(())
    }

    /// None is ever left: a runner ends with its standard input, and its child ends with it.
    async fn remove_abandoned(&self) -> Result<usize, SandboxError> {
        Ok(0)
    }
}

#[async_trait]
impl Control for Child {
    async fn remove(mut self: Box<Self>) -> Result<(), SandboxError> {
        Ok(self.kill().await?)
    }
}

fn no_container() -> SandboxError {
    SandboxError::Unsupported("the embedded backend has no container".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::spec::{Image, Kernel, Storage, User};

    #[tokio::test]
    async fn a_spec_that_needs_a_container_is_refused_and_not_weakened() {
        let backend = EmbeddedBackend::new("/bin/true".into());
        let usual = SandboxSpec::hardened(EntryPoint::Analyser, 64);
        assert!(backend.launch(&usual).await.is_ok());

        let changes: [fn(&mut SandboxSpec); 6] = [
            |spec| {
                spec.kernel = Kernel::Own {
                    runtime: "runsc".to_owned(),
                }
            },
            |spec| spec.image = Image::WithShell,
            |spec| spec.user = User::ROOT,
            |spec| spec.privileges = &["KILL"],
            |spec| spec.storage = Storage::WritableCopy,
            |spec| spec.has_terminal = true,
        ];
        for change in changes {
            let mut spec = usual.clone();
            change(&mut spec);
            let refusal = backend.launch(&spec).await;
            assert!(
                matches!(refusal, Err(SandboxError::Unsupported(_))),
                "{spec:?}"
            );
        }
    }
}
