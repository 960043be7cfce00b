//! Deep runs: an analyst asks for one, and an admin approves it for one run within a time limit.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::{DeriveActiveEnum, EnumIter};
use sentinelsandbox_engine::files::{Depth, FileSettings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ids::{ApprovalId, JobId};
use crate::support::error::UserError;
use crate::support::values::Span;

/// How long a request waits for an admin.
pub const TIME_TO_DECIDE: Duration = Duration::from_hours(72);
const USUAL_TIME_TO_START: Span = Span::hours(1);
const LONGEST_TIME_TO_START: Span = Span::hours(24);

/// Where a request for a deep run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum, Serialize, ToSchema)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Asked,
    Denied,
    /// Its run is queued.
    Approved,
    /// Its run has started.
    Used,
    /// Nobody decided in time, or the run did not start in time.
    Expired,
}

impl ApprovalState {
    /// What a stored state has become by now.
    pub fn as_of_now(self, expires_at: DateTime<Utc>) -> Self {
        match self {
            Self::Asked | Self::Approved if expires_at <= Utc::now() => Self::Expired,
            _ => self,
        }
    }
}

/// What an analyst asks for, and why.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApproval {
    /// Dump the virtual machine's memory.
    #[serde(default)]
    pub memory_dump: bool,
    /// Relay what the worker's `files.egress` allows.
    #[serde(default)]
    pub egress: bool,
    pub reason: String,
}

impl NewApproval {
    /// Refuses what these settings could never give, so that no admin is asked in vain.
    pub fn check(&self, settings: &FileSettings) -> Result<(), UserError> {
        if !self.memory_dump && !self.egress {
            return Err(UserError::invalid(
                "ask for a memory dump, for egress, or for both",
            ));
        }
        if self.memory_dump && !settings.dynamic.vm {
            return Err(UserError::conflict(
                "only a virtual machine's memory can be dumped; an admin can set `files.dynamic.vm`",
            ));
        }
        if self.egress && settings.egress.allow.is_empty() {
            return Err(UserError::conflict(
                "no name is allowed; an admin can list some in `files.egress.allow`",
            ));
        }
        Ok(())
    }
}

/// An admin's terms.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalTerms {
    /// The time within which the run must start: an hour by default, and at most a day.
    within: Option<Span>,
}

impl ApprovalTerms {
    /// The time within which the run must start, unless it is out of bounds.
    pub fn time_to_start(&self) -> Result<Span, UserError> {
        let within = self.within.unwrap_or(USUAL_TIME_TO_START);
        if within.0.is_zero() || within.0 > LONGEST_TIME_TO_START.0 {
            return Err(UserError::invalid("give the run up to 24h to start"));
        }
        Ok(within)
    }
}

/// A request for a deep run, and what became of it.
#[derive(Serialize, ToSchema)]
pub struct Approval {
    #[schema(value_type = String)]
    pub id: ApprovalId,
    /// The job of the file that it was asked for.
    #[schema(value_type = String)]
    pub job_id: JobId,
    pub memory_dump: bool,
    pub egress: bool,
    pub reason: String,
    pub asker: String,
    pub asked_at: DateTime<Utc>,
    pub state: ApprovalState,
    /// When it expires, if it is still undecided or its run has not started.
    pub expires_at: DateTime<Utc>,
    pub decider: Option<String>,
    /// The job of its run, once it is approved.
    #[schema(value_type = Option<String>)]
    pub run_id: Option<JobId>,
}

impl Approval {
    /// What its run may do.
    pub fn depth(&self) -> Depth {
        let mut depth = Depth::default();
        depth.memory_dump = self.memory_dump;
        depth.egress = self.egress;
        depth
    }
}

/// What a run may do, as a worker finds when it starts it.
pub enum Permit {
    /// Nobody asked for more than an ordinary run.
    Ordinary,
    /// Its approval holds, and is now used.
    Deep(Box<Approval>),
    /// Its approval has expired, has been used, or is not genuine.
    Lapsed,
}
