//! A disposable shell in a hardened container or a virtual machine.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use sentinelsandbox_protocol::analysis::Change;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::neutralise;
use crate::sandbox::spec::{Command, EntryPoint, Image, ShownFolder, Storage, User};
use crate::sandbox::{
    Control, Reader, SandboxError, SandboxSettings, SandboxSpec, Streams, Writer, backends,
};

const MOUNT_POINT: &str = "/mnt";
const SHELL: Command = Command {
    script: "command -v bash >/dev/null && exec bash; exec sh",
    environment: &["HOME=/tmp", "HISTFILE=", "TERM=xterm"],
    working_folder: "/tmp",
};
/// The time after which a worker takes the lab for abandoned.
const LONGEST_SESSION: Duration = Duration::from_hours(24);
const LARGEST_FILE: u32 = 1 << 30;

/// A sandbox with a shell in it, and no network. [`Lab::close`] removes it, and so does dropping it.
pub struct Lab {
    shell_output: Mutex<Reader>,
    shell_input: Mutex<Writer>,
    /// It is `None` only once the sandbox is being removed.
    control: Option<Box<dyn Control>>,
}

impl Lab {
    /// Starts a shell. `folder` appears at `/mnt`, read-only. Without an `image`, the full sandbox
    /// image is used.
    pub async fn create(
        settings: &SandboxSettings,
        image: Option<&str>,
        folder: Option<&Path>,
        has_terminal: bool,
    ) -> Result<Self, SandboxError> {
        let mut spec = shell_spec(settings, folder, has_terminal)?;
        if let Some(name) = image {
            spec.image = Image::Named(name.to_owned());
        }
        let backend = backends::for_commands(settings).await?;
        Ok(Self::of(backend.launch(&spec).await?))
    }

    /// Starts a shell in a virtual machine, which gets a copy of `folder`.
    pub async fn create_in_virtual_machine(
        settings: &SandboxSettings,
        folder: Option<&Path>,
        has_terminal: bool,
    ) -> Result<Self, SandboxError> {
        let spec = shell_spec(settings, folder, has_terminal)?;
        let backend = backends::machines(settings).await?;
        Ok(Self::of(backend.launch(&spec).await?))
    }

    fn of(streams: Streams) -> Self {
        Self {
            shell_output: Mutex::new(streams.reader),
            shell_input: Mutex::new(streams.writer),
            control: Some(streams.control),
        }
    }

    /// Carries the shell's input and output until it exits. `size` is the terminal's rows and
    /// columns.
    pub async fn converse(
        &self,
        mut input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        size: Option<(u16, u16)>,
    ) -> Result<(), SandboxError> {
        if let Some((rows, columns)) = size
            && let Some(control) = &self.control
        {
            // A shell that has exited already has no terminal to size.
            let _ = control.resize_terminal(rows, columns).await;
        }
        let mut shell_input = self.shell_input.lock().await;
        let mut shell_output = self.shell_output.lock().await;
        let typing = async {
            let _ = tokio::io::copy(&mut input, &mut *shell_input).await;
            let _ = shell_input.shutdown().await;
            // The shell may still be printing, so the end of the input does not end the session.
            std::future::pending().await
        };
        // `copy` flushes whenever the shell pauses, so a prompt appears at once.
        let printing = tokio::io::copy(&mut *shell_output, &mut output);
        let printed: io::Result<u64> = tokio::select! {
            printed = printing => printed,
            never = typing => never,
        };
        printed?;
        Ok(())
    }

    /// Removes the sandbox with all that it wrote, and says what had changed in it.
    pub async fn close(mut self) -> Result<Vec<Change>, SandboxError> {
        let Some(control) = self.control.take() else {
            return Ok(Vec::new());
        };
        let changes = control.changes().await;
        control.remove().await?;
        let mut changes = changes?;
        changes.retain(|change| change.path != MOUNT_POINT);
        for change in &mut changes {
            change.path = neutralise(&change.path);
        }
        Ok(changes)
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // With no runtime left, the sandbox stays until a worker takes it for abandoned.
        if let Some(control) = self.control.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(control.remove());
        }
    }
}

fn shell_spec(
    settings: &SandboxSettings,
    folder: Option<&Path>,
    has_terminal: bool,
) -> io::Result<SandboxSpec> {
    let mut spec = SandboxSpec::hardened(EntryPoint::Command(SHELL), settings.memory_mb);
    spec.image = Image::WithShell;
    spec.storage = Storage::WritableCopy;
    spec.limits.file_bytes = Some(LARGEST_FILE);
    spec.limits.lifetime = LONGEST_SESSION;
    spec.hostname = "lab";
    spec.has_terminal = has_terminal;
    if let Some(folder) = folder {
        show_folder(&mut spec, folder)?;
    }
    Ok(spec)
}

/// Shows a folder in the lab, and has the shell run as its owner, who can read all of it. If that
/// is root, the shell keeps its usual user.
fn show_folder(spec: &mut SandboxSpec, folder: &Path) -> io::Result<()> {
    spec.shown_folder = Some(ShownFolder {
        source: folder.canonicalize()?,
        target: MOUNT_POINT,
    });
    let owner = folder.metadata()?.uid();
    if owner != User::ROOT.id {
        spec.user.id = owner;
    }
    Ok(())
}
