//! A batch's hold on a sandbox, and the rules for when one alert may follow another into it.
//!
//! A sandbox is clean until an installed interpreter runs an input in it. It is then tainted, and no
//! alert may be cleared in it, since that input may have changed what the next one meets.

use sentinelsandbox_protocol::replay::{ReplayFinding, Report, Taint};

use crate::policy::Approved;
use crate::sandbox::{Pool, Sandbox, SandboxError};

const SANDBOX_TRIES: usize = 3;

/// What an alert may expect of its sandbox, and do to it. A batch takes alerts in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SandboxUse {
    /// It has a clean sandbox and must leave it clean. If it cannot, it is deferred.
    KeepClean,
    /// It has a clean sandbox, and may taint it.
    MayTaint,
    /// It was deferred, and may follow other deferred alerts into a tainted sandbox. The value is the
    /// most that it could do there, so those that could do the most go last.
    Deferred(Taint),
}

/// The sandbox that a batch is using, if any. It goes back to the pool when the lease is dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    sandbox: Option<Sandbox>,
}

impl<'a> Lease<'a> {
    pub fn new(pool: &'a Pool) -> Self {
        Self {
            pool,
            sandbox: None,
        }
    }

    /// Replays a plan, in another sandbox if one fails. `None` if every try does.
    pub async fn replay(&mut self, approved: &Approved, usage: SandboxUse) -> Option<Report> {
        // A tainted sandbox serves only a deferred alert. For any other it is dropped here.
        if let Some(tainted) = self.sandbox.take_if(|sandbox| sandbox.taint > Taint::Clean)
            && matches!(usage, SandboxUse::Deferred(_))
        {
            match self.replay_in(tainted, approved, usage).await {
                // A doubt about links alone vouches for every other input, as a clearing does.
                Ok(report)
                    if may_stand_if_tainted(&report.finding) && !report.doubts_only_links =>
                {
                    return Some(report);
                }
                _ => self.sandbox = None,
            }
        }
        for attempt in 1..=SANDBOX_TRIES {
            match self.replay_in_clean(approved, usage).await {
                Ok(report) if attempt == 1 && may_be_a_cold_start(&report) => {}
                Ok(report) => return Some(report),
                Err(error) => tracing::warn!(attempt, %error, "a sandbox failed"),
            }
        }
        None
    }

    async fn replay_in_clean(
        &mut self,
        approved: &Approved,
        usage: SandboxUse,
    ) -> Result<Report, SandboxError> {
        let held = self.sandbox.take();
        let sandbox = match held.filter(|sandbox| sandbox.taint == Taint::Clean) {
            Some(sandbox) => sandbox,
            None => self.pool.take().await?,
        };
        self.replay_in(sandbox, approved, usage).await
    }

    /// Replays in this sandbox, and keeps it afterwards if it may be used again.
    async fn replay_in(
        &mut self,
        mut sandbox: Sandbox,
        approved: &Approved,
        usage: SandboxUse,
    ) -> Result<Report, SandboxError> {
        let may_taint = usage != SandboxUse::KeepClean;
        let outcome = sandbox.replay(approved.plan(), may_taint).await;
        if outcome.is_err() {
            self.pool.count_failure();
        } else if self.pool.may_reuse(&sandbox) {
            self.sandbox = Some(sandbox);
        }
        outcome
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(sandbox) = self.sandbox.take() {
            self.pool.hand_back(sandbox);
        }
    }
}

/// Whether a finding from a tainted sandbox can be used. Such a sandbox clears nothing, and its faults
/// may be an earlier alert's doing.
fn may_stand_if_tainted(finding: &ReplayFinding) -> bool {
    matches!(
        finding,
        ReplayFinding::Effect { .. } | ReplayFinding::Withheld { .. }
    )
}

/// Whether an installed interpreter timed out. Its first start on a machine reads it from disk,
/// which on some file systems looks like sleep, so a second try may be in time.
fn may_be_a_cold_start(report: &Report) -> bool {
    report.taint == Taint::Unusable && report.finding == ReplayFinding::TimedOut
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_protocol::replay::{Doubt, PlanPosition};

    use super::*;

    #[test]
    fn a_tainted_sandbox_can_withhold_but_cannot_clear_or_fail() {
        assert!(may_stand_if_tainted(&ReplayFinding::Withheld {
            position: PlanPosition { turn: 0, input: 0 },
            doubt: Doubt::Undecided,
        }));
        for finding in [
            ReplayFinding::NoEffect,
            ReplayFinding::TimedOut,
            ReplayFinding::Crashed,
        ] {
            assert!(!may_stand_if_tainted(&finding), "{finding:?}");
        }
    }
}
