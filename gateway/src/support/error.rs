//! The error for a mistake in what someone asked for, as opposed to a fault of the gateway's.

use std::time::Duration;

use sentinelsandbox_connectors::intake::Unreadable;

/// Why a request cannot be met. Its message is written for the caller, who may be shown it.
#[derive(Debug, Clone, thiserror::Error)]
pub enum UserError {
    /// A value in the request is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A body or a log holds no alert that can be read.
    #[error("{0}")]
    Unreadable(String),
    /// A body or a log holds more alerts than one request may.
    #[error("{0}")]
    TooManyAlerts(String),
    #[error("the body unpacks to over {0} bytes; send less at a time")]
    UnpacksTooLarge(usize),
    #[error("this connector takes {per_second} requests a second")]
    RateLimited {
        per_second: u32,
        retry_after: Duration,
    },
    #[error("there is no such {0}")]
    Missing(&'static str),
    /// It cannot be done as things stand.
    #[error("{0}")]
    Conflict(String),
    #[error(
        "this connector has {0} alerts waiting, which is its limit; try again when the workers have caught up"
    )]
    Backlog(i64),
    #[error("{0} files are waiting, which is the limit; try again when the workers have caught up")]
    FileBacklog(u64),
    #[error(
        "the database's disk is nearly full, so no alert is taken; free space, or shorten retention and run `retention sweep`"
    )]
    DiskFull,
    #[error("the gateway could not store this in time; try again")]
    Busy,
    #[error("the model has had its {0} calls for this hour; wait, or raise `ai_calls_per_hour`")]
    ModelCap(u32),
    /// A password, link or account was not accepted.
    #[error("{0}")]
    Unproven(&'static str),
    #[error("too many wrong passwords; try again in {} minutes", .0.as_secs().div_ceil(60))]
    Throttled(Duration),
}

impl From<Unreadable> for UserError {
    fn from(problem: Unreadable) -> Self {
        if problem.is_too_much() {
            Self::TooManyAlerts(problem.0)
        } else {
            Self::Unreadable(problem.0)
        }
    }
}

impl UserError {
    /// An [`Invalid`](Self::Invalid) error with this message.
    pub fn invalid(problem: impl std::fmt::Display) -> Self {
        Self::Invalid(problem.to_string())
    }

    /// A [`Conflict`](Self::Conflict) with this message.
    pub fn conflict(problem: impl std::fmt::Display) -> Self {
        Self::Conflict(problem.to_string())
    }
}
