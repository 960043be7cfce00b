//! The kinds of job, and the queues that they wait in.

use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::files::Analysis;

/// What a job does. Match it without a wildcard, so that a new kind has to be placed everywhere.
#[derive(Debug, Clone, PartialEq)]
pub enum JobKind {
    /// Replays an alert against the fixtures.
    Alert,
    /// Replays an alert as the advisor's model proposed. `spec` is an `InvestigationSpec` in JSON.
    Investigation { spec: String },
    /// Replays an alert on a twin, after another job has given its verdict.
    Twin { name: String },
    /// Analyses a file.
    File(Analysis),
    /// Tries a YARA rule that the advisor's model drafted, on the file that it was drafted for.
    RuleTrial { rule: String },
}

/// Where a job waits. A file or a twin can take a minute, so each has a queue and a worker of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Queue {
    Alerts,
    Files,
    Twins,
}

impl JobKind {
    /// The queue that such a job waits in.
    pub fn queue(&self) -> Queue {
        match self {
            Self::Alert | Self::Investigation { .. } => Queue::Alerts,
            Self::File(_) | Self::RuleTrial { .. } => Queue::Files,
            Self::Twin { .. } => Queue::Twins,
        }
    }

    /// How the job analyses its file, if it has one. A rule's trial never runs the file.
    pub fn analysis(&self) -> Option<Analysis> {
        match self {
            Self::Alert | Self::Investigation { .. } | Self::Twin { .. } => None,
            Self::File(analysis) => Some(*analysis),
            Self::RuleTrial { .. } => Some(Analysis::Static),
        }
    }

    /// Whether the job's input is a file.
    pub fn is_file(&self) -> bool {
        self.analysis().is_some()
    }

    /// Whether the job runs its file, as opposed to only reading it.
    pub fn is_run(&self) -> bool {
        self.analysis() == Some(Analysis::Dynamic)
    }

    /// The text that a model proposed, if the job tries one.
    pub fn proposal(&self) -> Option<&str> {
        match self {
            Self::Alert | Self::Twin { .. } | Self::File(_) => None,
            Self::Investigation { spec } => Some(spec),
            Self::RuleTrial { rule } => Some(rule),
        }
    }

    /// The name of the twin that the job replays its alert on, if it does.
    pub fn twin(&self) -> Option<&str> {
        match self {
            Self::Twin { name } => Some(name),
            Self::Alert | Self::Investigation { .. } | Self::File(_) | Self::RuleTrial { .. } => {
                None
            }
        }
    }

    /// Whether the job tries what a model proposed.
    pub fn is_proposal(&self) -> bool {
        self.proposal().is_some()
    }

    /// The kind of job that judges the same input again. It leaves a model's proposal behind.
    pub fn replay(&self) -> Self {
        match self {
            Self::Alert | Self::Investigation { .. } | Self::Twin { .. } => Self::Alert,
            Self::File(analysis) => Self::File(*analysis),
            Self::RuleTrial { .. } => Self::File(Analysis::Static),
        }
    }

    /// The kind of job that tries a model's proposal on the same input.
    pub fn follow_up(&self, proposal: String) -> Self {
        match self {
            Self::Alert | Self::Investigation { .. } | Self::Twin { .. } => {
                Self::Investigation { spec: proposal }
            }
            Self::File(_) | Self::RuleTrial { .. } => Self::RuleTrial { rule: proposal },
        }
    }

    /// The verdicts that an analyst may put in place of such a job's.
    pub fn overruling_choices(&self) -> [Verdict; 3] {
        match self {
            Self::Alert | Self::Investigation { .. } | Self::Twin { .. } => [
                Verdict::Reproduced,
                Verdict::NotReproduced,
                Verdict::Inconclusive,
            ],
            Self::File(_) | Self::RuleTrial { .. } => [
                Verdict::FileFindings,
                Verdict::FileNoFindings,
                Verdict::Inconclusive,
            ],
        }
    }
}
