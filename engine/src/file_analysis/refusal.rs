//! The reasons for which a file is not analysed, or not run.

use crate::sandbox::SandboxError;

/// Why a file gets the verdict `POLICY_REJECTED`.
#[derive(Debug)]
pub enum FileRefusal {
    /// This executable was built without the `files` feature.
    NotBuilt,
    TooLarge {
        limit_bytes: u64,
    },
    /// A run was asked for, and the settings allow none.
    RunsAreOff,
    /// A run was asked for, and would have shared the machine's kernel. The text says why.
    NoOwnKernel(String),
    /// A dump was asked for, and files are not run in the virtual machine.
    NoMachineToDump,
    /// Egress was asked for, and the settings allow no name.
    NoEgressPolicy,
    /// A deep run's approval has expired, has been used, or is not genuine.
    ApprovalLapsed,
}

impl FileRefusal {
    /// The verdict's stable code.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotBuilt => "file_analysis_not_built",
            Self::TooLarge { .. } => "too_large",
            Self::RunsAreOff => "dynamic_analysis_off",
            Self::NoOwnKernel(_) => "needs_own_kernel",
            Self::NoMachineToDump => "needs_virtual_machine",
            Self::NoEgressPolicy => "no_egress_policy",
            Self::ApprovalLapsed => "approval_lapsed",
        }
    }

    /// The verdict's sentence.
    pub fn summary(&self) -> String {
        match self {
            Self::NotBuilt => "The file was not analysed, because this executable was built \
                without the `files` feature. Build it with its default features."
                .to_owned(),
            Self::TooLarge { limit_bytes } => {
                format!("The file is over the limit of {limit_bytes} bytes, and was not read.")
            }
            Self::RunsAreOff => {
                "Dynamic analysis is off. An admin can set `files.dynamic.enabled`.".to_owned()
            }
            Self::NoOwnKernel(why) => {
                format!("A file is run only under gVisor or in a virtual machine, and {why}.")
            }
            Self::NoMachineToDump => "Only a virtual machine's memory can be dumped. An admin can \
                set `files.dynamic.vm`."
                .to_owned(),
            Self::NoEgressPolicy => {
                "No name is allowed. An admin can list some in `files.egress.allow`.".to_owned()
            }
            Self::ApprovalLapsed => "Its approval had expired, or was used by a run that was \
                interrupted. The audit trail shows whether one started. Ask again."
                .to_owned(),
        }
    }
}

/// Why an analysis did not start.
pub enum AnalysisError {
    Refused(FileRefusal),
    Sandbox(SandboxError),
}

impl From<FileRefusal> for AnalysisError {
    fn from(refusal: FileRefusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<SandboxError> for AnalysisError {
    fn from(error: SandboxError) -> Self {
        Self::Sandbox(error)
    }
}
