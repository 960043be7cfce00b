//! Runs a file, but only on a kernel that is not the machine's.

use std::time::{Duration, Instant};

use sentinelsandbox_protocol::analysis::{
    AnalysisRequest, Obstacle, Task, WINDOWS_PROGRAM, WRITABLE_FOLDERS,
};
use sentinelsandbox_protocol::deep::{Assignment, Depth};

use super::analyser::{Analyser, AnalyserJob};
use super::egress::Relay;
use super::memory;
use super::refusal::{AnalysisError, FileRefusal};
use super::report::{FileReport, Run};
use super::services::Services;
use super::settings::FileSettings;
use crate::sandbox::spec::{EntryPoint, Kernel, Storage, User, WritableFolder};
use crate::sandbox::{Pool, SandboxError, SandboxSpec, is_own_kernel};
use crate::{Engine, neutralise};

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
/// The same in a virtual machine, which may be emulated, and may be stopped for a dump.
const MACHINE_GRACE: Duration = Duration::from_secs(120);

/// An analyser that can run a file. It has a kernel of its own, and has not yet seen the file.
pub struct Supervisor<'a> {
    analyser: Analyser,
    engine: &'a Engine,
    /// The virtual machines, if it is in one.
    machines: Option<&'a Pool>,
    settings: &'a FileSettings,
    depth: Depth,
    version: &'static str,
}

impl<'a> Supervisor<'a> {
    /// Starts a supervisor of this version, unless the settings or the kernel forbid the run.
    pub async fn start(
        engine: &'a Engine,
        settings: &'a FileSettings,
        depth: Depth,
        version: &'static str,
    ) -> Result<Self, AnalysisError> {
        check_allowed(settings, depth)?;
        let mut machines = None;
        let analyser = if settings.dynamic.vm {
            let pool = machines.insert(engine.machines().await.map_err(refusal_or_fault)?);
            let began = Instant::now();
            let analyser = Analyser::start(pool, &supervisor_spec(settings), version).await?;
            tracing::debug!(
                ms = began.elapsed().as_millis(),
                "a virtual machine is ready"
            );
            analyser
        } else {
            start_under_runtime(&engine.pool, settings, version).await?
        };
        Ok(Self {
            analyser,
            engine,
            machines,
            settings,
            depth,
            version,
        })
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
        report.run = Some(self.blank_run());

        let (size, seconds) = (report.size, self.settings.dynamic.seconds);
        let assignment = if self.depth == Depth::default() {
            let task = Task::Watch { interpreter };
            Assignment::Usual(AnalysisRequest {
                size,
                seconds,
                task,
            })
        } else {
            let depth = self.depth;
            Assignment::DeepRun {
                size,
                seconds,
                interpreter,
                depth,
            }
        };
        let grace = if self.machines.is_some() {
            MACHINE_GRACE
        } else {
            GRACE
        };
        let run_time = Duration::from_secs(seconds);
        let job = AnalyserJob {
            assignment,
            content,
            allowed: run_time.saturating_add(grace),
        };
        let mut services = Services {
            relay: self
                .depth
                .egress
                .then(|| Relay::new(&self.settings.egress, run_time)),
            is_dump_due: self.depth.memory_dump,
            dump: None,
        };
        self.analyser.run(job, &mut services, report).await;
        if let Some(dump) = services.dump {
            let pool = &self.engine.pool;
            memory::sift_and_keep(dump, pool, self.settings, self.version, report).await;
        }
    }

    fn blank_run(&self) -> Run {
        let mut run = Run {
            runtime: self.settings.dynamic.runtime.clone(),
            kernel: neutralise(&self.analyser.kernel),
            egress: self.depth.egress.then(Vec::new),
            ..Run::default()
        };
        if let Some(machines) = self.machines {
            run.runtime = machines.isolation().backend.to_owned();
            run.machine.clone_from(&machines.isolation().image);
        }
        run
    }
}

fn check_allowed(settings: &FileSettings, depth: Depth) -> Result<(), FileRefusal> {
    if !settings.dynamic.enabled {
        return Err(FileRefusal::RunsAreOff);
    }
    if depth.memory_dump && !settings.dynamic.vm {
        return Err(FileRefusal::NoMachineToDump);
    }
    if depth.egress && settings.egress.allow.is_empty() {
        return Err(FileRefusal::NoEgressPolicy);
    }
    Ok(())
}

/// Starts a supervisor in a container whose runtime must show a kernel of its own.
async fn start_under_runtime(
    pool: &Pool,
    settings: &FileSettings,
    version: &'static str,
) -> Result<Analyser, AnalysisError> {
    let backend = pool.backend();
    if !backend.capabilities().offers_own_kernel {
        let why = format!("the {} backend has neither", backend.name());
        return Err(FileRefusal::NoOwnKernel(why).into());
    }
    let runtime = &settings.dynamic.runtime;
    let mut spec = supervisor_spec(settings);
    spec.kernel = Kernel::Own {
        runtime: runtime.clone(),
    };
    let started = Analyser::start(pool, &spec, version).await;
    let analyser = started.map_err(refusal_or_fault)?;
    if !is_own_kernel(backend, &analyser.kernel).await? {
        analyser.close().await;
        let why = format!("the runtime {runtime} shares the machine's kernel");
        return Err(FileRefusal::NoOwnKernel(why).into());
    }
    Ok(analyser)
}

/// What a backend lacks is a refusal, since another try would not bring it.
fn refusal_or_fault(error: SandboxError) -> AnalysisError {
    match error {
        SandboxError::Unsupported(why) => FileRefusal::NoOwnKernel(why).into(),
        error => error.into(),
    }
}

fn supervisor_spec(files: &FileSettings) -> SandboxSpec {
    let writable = WRITABLE_FOLDERS.map(|path| WritableFolder {
        path: path.to_owned(),
        megabytes: WRITABLE_FOLDER_MB,
        allows_programs: true,
    });
    let mut spec = SandboxSpec::hardened(EntryPoint::Analyser, files.limits.memory_mb);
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
