//! The description of a sandbox, in terms that belong to no backend.

use std::path::PathBuf;
use std::time::Duration;

use sentinelsandbox_fixtures::runner;
use sentinelsandbox_protocol::machine::Accelerator;

/// How long a sandbox may live, unless its spec says otherwise.
pub const USUAL_LIFETIME: Duration = Duration::from_hours(1);

/// What a sandbox runs, and what it has to run it with.
///
/// Some things have no field, because every sandbox has them: no network, no way to gain
/// privileges, at most one core, and no log of what passes through its streams.
#[derive(Debug, Clone)]
pub struct SandboxSpec {
    pub entry: EntryPoint,
    pub image: Image,
    pub kernel: Kernel,
    pub limits: SandboxLimits,
    pub user: User,
    /// The Linux capabilities of its first process, such as `SETUID`.
    pub privileges: &'static [&'static str],
    pub storage: Storage,
    pub shown_folder: Option<ShownFolder>,
    pub borrowed_folders: Vec<BorrowedFolder>,
    /// Whether its resolver asks a name server on its own loopback, and knows `localhost`.
    pub resolves_on_loopback: bool,
    pub hostname: &'static str,
    /// Whether its streams are a terminal.
    pub has_terminal: bool,
}

impl SandboxSpec {
    /// A sandbox with every protection on. Any other starts from this, and changes what it must.
    pub fn hardened(entry: EntryPoint, memory_mb: u32) -> Self {
        let scratch = WritableFolder {
            path: "/tmp".to_owned(),
            megabytes: 128,
            allows_programs: false,
        };
        Self {
            entry,
            image: Image::Product,
            kernel: Kernel::Usual,
            limits: SandboxLimits {
                memory_mb,
                threads: 128,
                kernel_threads: 1024,
                file_bytes: None,
                lifetime: USUAL_LIFETIME,
            },
            user: User::UNPRIVILEGED,
            privileges: &[],
            storage: Storage::ReadOnly {
                writable: vec![scratch],
            },
            shown_folder: None,
            borrowed_folders: Vec::new(),
            resolves_on_loopback: false,
            hostname: "sandbox",
            has_terminal: false,
        }
    }

    /// Whether it lifts no protection of a hardened sandbox, and asks for nothing that one lacks.
    pub fn is_plain(&self) -> bool {
        let runs_nothing_it_writes = match &self.storage {
            Storage::ReadOnly { writable } => writable.iter().all(|folder| !folder.allows_programs),
            Storage::WritableCopy => false,
        };
        runs_nothing_it_writes
            && self.image == Image::Product
            && self.kernel == Kernel::Usual
            && self.user == User::UNPRIVILEGED
            && self.privileges.is_empty()
            && self.shown_folder.is_none()
            && self.borrowed_folders.is_empty()
            && !self.has_terminal
    }
}

/// A sandbox's first process. The sandbox ends when it does.
#[derive(Debug, Clone)]
pub enum EntryPoint {
    /// This executable, as the runner.
    Runner(RunnerTask),
    /// This executable, as the file analyser.
    Analyser,
    /// This executable, brought into another image as a twin's supervisor.
    Supervisor,
    /// A program of the image.
    Command(Command),
}

/// What a runner is started for.
#[derive(Debug, Clone, Copy)]
pub enum RunnerTask {
    /// To replay alerts.
    Plans,
    /// To prove the isolation.
    Challenges,
    /// To test the fixtures on the installed interpreters.
    InstalledTests,
    /// To examine what twins did.
    Examinations,
    /// To name the kernel that it sees, and exit.
    ShowKernel,
    /// To restore a virtual machine, and carry its streams.
    Monitor(Accelerator),
    /// To boot a virtual machine, and save it.
    SaveSnapshot(Accelerator),
}

impl RunnerTask {
    /// The arguments that follow the runner's usual ones.
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Plans => &[],
            Self::Challenges => &[runner::CHALLENGED],
            Self::InstalledTests => &[runner::TEST_INSTALLED],
            Self::Examinations => &[runner::EXAMINE],
            Self::ShowKernel => &[runner::SHOW_KERNEL],
            Self::Monitor(Accelerator::Emulation) => &[runner::MONITOR],
            Self::Monitor(Accelerator::Kvm) => &[runner::MONITOR, runner::WITH_KVM],
            Self::SaveSnapshot(Accelerator::Emulation) => &[runner::SAVE_SNAPSHOT],
            Self::SaveSnapshot(Accelerator::Kvm) => &[runner::SAVE_SNAPSHOT, runner::WITH_KVM],
        }
    }

    /// Whether its sandbox needs the machine's KVM device.
    pub fn uses_kvm(self) -> bool {
        self.arguments().contains(&runner::WITH_KVM)
    }
}

/// A command line for `/bin/sh`. It comes from this program, never from an alert or a file.
#[derive(Debug, Clone)]
pub struct Command {
    pub script: &'static str,
    /// Variables beside the image's own, as `NAME=value`.
    pub environment: &'static [&'static str],
    pub working_folder: &'static str,
}

/// Where a sandbox's files come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Image {
    /// The one that holds this executable, which the backend chose at its start.
    Product,
    /// A full image of any version, since all of them have a shell.
    WithShell,
    /// A local image that an admin has named.
    Named(String),
}

/// Which kernel serves a sandbox's system calls.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kernel {
    /// The one that the backend is set up with, which may be the machine's.
    Usual,
    /// One of the sandbox's own, from this runtime. A runtime's name proves nothing, so the caller
    /// must ask [`is_own_kernel`](super::is_own_kernel) before it relies on that.
    Own { runtime: String },
}

/// How much a sandbox may use.
#[derive(Debug, Clone, Copy)]
pub struct SandboxLimits {
    pub memory_mb: u32,
    /// The threads of all its processes together.
    pub threads: u32,
    /// The machine's threads that a kernel of its own may use. gVisor runs several for each process
    /// inside it, and dies if it cannot start one.
    pub kernel_threads: u32,
    /// The size of any one file that it writes.
    pub file_bytes: Option<u32>,
    /// After this time, any worker of the installation may take it for abandoned and remove it.
    pub lifetime: Duration,
}

/// Whom a sandbox's first process runs as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct User {
    pub id: u32,
    pub group: u32,
}

impl User {
    pub const UNPRIVILEGED: Self = Self {
        id: 10001,
        group: 10001,
    };
    /// Root, which has only the privileges that the spec lists.
    pub const ROOT: Self = Self { id: 0, group: 0 };
}

/// What a sandbox can write to. Nothing that it writes outlives it.
#[derive(Debug, Clone)]
pub enum Storage {
    /// Only these folders, which start empty.
    ReadOnly { writable: Vec<WritableFolder> },
    /// A copy of the whole image, whose [changes](super::Control::changes) can be listed.
    WritableCopy,
}

/// Scratch space in memory. No device file or set-user-id program works there.
#[derive(Debug, Clone)]
pub struct WritableFolder {
    pub path: String,
    pub megabytes: u32,
    /// Whether a file in it can be executed.
    pub allows_programs: bool,
}

/// A folder of this machine that a sandbox can read, and cannot change.
#[derive(Debug, Clone)]
pub struct ShownFolder {
    /// Its absolute path on this machine.
    pub source: PathBuf,
    /// Its path inside the sandbox.
    pub target: &'static str,
}

/// A folder of an image that a sandbox can read at a path of its own choosing, and cannot change.
#[derive(Debug, Clone)]
pub struct BorrowedFolder {
    /// The image's id.
    pub image: String,
    /// Its path in that image.
    pub source: String,
    /// Its path inside the sandbox.
    pub target: String,
}
