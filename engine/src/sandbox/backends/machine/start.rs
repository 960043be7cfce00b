//! Turns a spec into what a guest is told, and a folder into what it is sent.

use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use sentinelsandbox_fixtures::runner;
use sentinelsandbox_protocol::analysis;
use sentinelsandbox_protocol::machine::{LARGEST_FOLDER_MB, Scratch, Start};

use crate::sandbox::error::SandboxError;
use crate::sandbox::spec::{EntryPoint, Image, SandboxSpec, Storage};

/// `executable` is the command that starts this executable in the guest.
pub fn describe(spec: &SandboxSpec, executable: &[String]) -> Result<Start, SandboxError> {
    let has_only_its_disk = || {
        let lack = "a virtual machine has only its own disk; build it on another `--base`";
        SandboxError::Unsupported(lack.to_owned())
    };
    if matches!(spec.image, Image::Named(_)) || !spec.borrowed_folders.is_empty() {
        return Err(has_only_its_disk());
    }
    let with_executable = |arguments: &[&str]| [executable, &owned(arguments)].concat();
    let (mut environment, mut working_folder) = (Vec::new(), "/");
    let command = match &spec.entry {
        EntryPoint::Runner(task) => {
            with_executable(&[&[runner::ENTRY, runner::IN_CONTAINER], task.arguments()].concat())
        }
        EntryPoint::Analyser => with_executable(&[analysis::ENTRY]),
        EntryPoint::Command(command) => {
            environment = owned(command.environment);
            working_folder = command.working_folder;
            owned(&["/bin/sh", "-c", command.script])
        }
        EntryPoint::Supervisor => return Err(has_only_its_disk()),
    };

    let mut scratch = Vec::new();
    if let Storage::ReadOnly { writable } = &spec.storage {
        scratch.extend(writable.iter().map(|folder| Scratch {
            path: folder.path.clone(),
            megabytes: folder.megabytes,
            allows_programs: folder.allows_programs,
        }));
    }
    Ok(Start {
        seed: rand::random(),
        now: SystemTime::now(),
        command,
        environment,
        working_folder: working_folder.to_owned(),
        user: spec.user.id,
        group: spec.user.group,
        privileges: owned(spec.privileges),
        memory_mb: spec.limits.memory_mb,
        threads: spec.limits.threads,
        file_bytes: spec.limits.file_bytes,
        has_writable_copy: matches!(spec.storage, Storage::WritableCopy),
        scratch,
        shown_folder: spec.shown_folder.as_ref().map(|it| it.target.to_owned()),
        hostname: spec.hostname.to_owned(),
        has_terminal: spec.has_terminal,
    })
}

/// A folder as a tar archive, in which everyone may read each file. Links stay links.
pub fn pack(folder: &Path) -> Result<Vec<u8>, SandboxError> {
    let mut archive = tar::Builder::new(BoundedArchive::default());
    archive.follow_symlinks(false);
    archive.sparse(false);
    archive.mode(tar::HeaderMode::Deterministic);
    let packed = archive
        .append_dir_all(".", folder)
        .and_then(|()| archive.into_inner());
    match packed {
        Ok(BoundedArchive(bytes)) => Ok(bytes),
        Err(error) => Err(SandboxError::Unsupported(format!(
            "{} cannot be copied into a virtual machine: {error}",
            folder.display()
        ))),
    }
}

/// An archive in memory, which refuses to grow beyond what a guest takes.
#[derive(Default)]
struct BoundedArchive(Vec<u8>);

impl Write for BoundedArchive {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > (LARGEST_FOLDER_MB as usize) << 20 {
            let complaint = format!("it holds more than {LARGEST_FOLDER_MB} MiB");
            return Err(io::Error::other(complaint));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
