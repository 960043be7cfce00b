//! Runs a file, but only on a kernel that is not the machine's.

use std::time::Duration;

use sentinelsandbox_protocol::analysis::{
    AnalysisRequest, Obstacle, Task, WINDOWS_PROGRAM, WRITABLE_FOLDERS,
};

use super::analyser::Analyser;
use super::refusal::{AnalysisError, FileRefusal};
use super::report::{FileReport, Run};
use super::settings::{DynamicSettings, FileSettings};
use crate::neutralise;
use crate::sandbox::spec::{EntryPoint, Kernel, Storage, User, WritableFolder};
use crate::sandbox::{Pool, SandboxError, SandboxSpec, is_own_kernel};

/// The Linux capabilities of the supervisor. The program runs as another user, with none.
const SUPERVISOR_PRIVILEGES: [&str; 6] = [
    // To start the program as that user, to trace it, and to end it.
    "SETUID",
    "SETGID",
    "KILL",
    "SYS_PTRACE",
    // To read what it wrote.
    "DAC_READ_SEARCH",
    // To answer its DNS queries.
    "NET_BIND_SERVICE",
];
const KERNEL_THREADS: u32 = 512;
const WRITABLE_FOLDER_MB: u32 = 256;
/// How long the supervisor has after the run, to compare the folders and send its record.
const GRACE: Duration = Duration::from_secs(20);

/// An analyser that can run a file. It has shown a kernel of its own, and has not yet seen the
/// file.
pub struct Supervisor<'a> {
    analyser: Analyser,
    settings: &'a DynamicSettings,
}

impl<'a> Supervisor<'a> {
    /// Starts a supervisor of this version, unless the settings or the kernel forbid a run.
    pub async fn start(
        pool: &Pool,
        files: &'a FileSettings,
        version: &'static str,
    ) -> Result<Self, AnalysisError> {
        let settings = &files.dynamic;
        if !settings.enabled {
            return Err(FileRefusal::RunsAreOff.into());
        }
        let backend = pool.backend();
        if !backend.capabilities().offers_own_kernel {
            let why = format!("the {} backend has neither", backend.name());
            return Err(FileRefusal::NoOwnKernel(why).into());
        }
        let analyser = match Analyser::start(pool, &supervisor_spec(files), version).await {
            Ok(analyser) => analyser,
            Err(SandboxError::Unsupported(why)) => return Err(FileRefusal::NoOwnKernel(why).into()),
            Err(error) => return Err(error.into()),
        };
        if !is_own_kernel(backend, &analyser.kernel).await? {
            analyser.close().await;
            let why = format!(
                "the runtime {} shares the machine's kernel",
                settings.runtime
            );
            return Err(FileRefusal::NoOwnKernel(why).into());
        }
        Ok(Self { analyser, settings })
    }

    /// Runs the file as what static analysis found it to be, and adds the record to the report.
    pub async fn run(self, content: &[u8], report: &mut FileReport) {
        let interpreter = match how_to_start(report.media_type(), &report.name) {
            Start::ByItself => None,
            Start::With(interpreter) => Some(interpreter.to_owned()),
            Start::Never(why) => {
                report.add_gap(Obstacle::NotRun, why);
                self.analyser.close().await;
                return;
            }
        };
        report.run = Some(Run {
            runtime: self.settings.runtime.clone(),
            kernel: neutralise(&self.analyser.kernel),
            ..Run::default()
        });
        let request = AnalysisRequest {
            size: report.size,
            seconds: self.settings.seconds,
            task: Task::Watch { interpreter },
        };
        let allowed = Duration::from_secs(request.seconds).saturating_add(GRACE);
        self.analyser.run(&request, content, allowed, report).await;
    }
}

fn supervisor_spec(files: &FileSettings) -> SandboxSpec {
    let writable = WRITABLE_FOLDERS.map(|path| WritableFolder {
        path: path.to_owned(),
        megabytes: WRITABLE_FOLDER_MB,
        allows_programs: true,
    });
    let mut spec = SandboxSpec::hardened(EntryPoint::Analyser, files.limits.memory_mb);
    spec.kernel = Kernel::Own {
        runtime: files.dynamic.runtime.clone(),
    };
    spec.limits.kernel_threads = KERNEL_THREADS;
    spec.user = User::ROOT;
    spec.privileges = &SUPERVISOR_PRIVILEGES;
    spec.storage = Storage::ReadOnly {
        writable: writable.into(),
    };
    spec
}

/// How a file is started.
#[derive(Debug, PartialEq)]
pub enum Start {
    ByItself,
    /// As the argument of this interpreter.
    With(&'static str),
    /// Not at all, for this reason.
    Never(&'static str),
}

/// Rule: a file that is neither a Linux program nor a script is not run, and that is a gap. A name
/// can only choose among the interpreters here.
pub fn how_to_start(media_type: &str, name: &str) -> Start {
    match media_type {
        "application/x-elf" | "text/x-script" => Start::ByItself,
        "text/x-php" => Start::With("php"),
        "text/plain" if name.ends_with(".sh") => Start::With("bash"),
        "text/plain" if name.ends_with(".py") => Start::With("python3"),
        "text/plain" if name.ends_with(".pl") => Start::With("perl"),
        WINDOWS_PROGRAM => Start::Never("it is a Windows program"),
        _ => Start::Never("it is neither a Linux program nor a script"),
    }
}
