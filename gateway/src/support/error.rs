//! A mistake in what someone asked for, as opposed to a fault of ours.

#[derive(Debug, thiserror::Error)]
pub enum UserError {
    #[error("{0}")]
    Invalid(String),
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
    #[error("the model has had its {0} calls for this hour; wait, or raise `ai_calls_per_hour`")]
    ModelCap(u32),
    #[error("{0}")]
    Unproven(&'static str),
    #[error("too many wrong passwords; try again in {} minutes", .0.as_secs().div_ceil(60))]
    Throttled(std::time::Duration),
}

impl UserError {
    pub fn invalid(problem: impl std::fmt::Display) -> Self {
        Self::Invalid(problem.to_string())
    }

    pub fn conflict(problem: impl std::fmt::Display) -> Self {
        Self::Conflict(problem.to_string())
    }
}
