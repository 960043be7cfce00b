//! Which sandbox a plan goes to, and the rules for when one alert may follow another into it.
//!
//! A sandbox is clean until an installed interpreter runs an input in it. It is then tainted, and no
//! alert may be cleared in it, since that input may have changed what the next one meets.

use sentinelsandbox_protocol::replay::{Input, Order, Plan, ReplayFinding, Report, Taint};

use crate::sandbox::{Pool, Sandbox, SandboxError};

const SANDBOX_TRIES: usize = 3;

/// A batch's use of the pool. A clean sandbox is borrowed for one replay, and a tainted one is kept.
pub struct Lease<'a> {
    pool: &'a Pool,
    tainted: Option<Sandbox>,
}

impl<'a> Lease<'a> {
    pub fn new(pool: &'a Pool) -> Self {
        Self {
            pool,
            tainted: None,
        }
    }

    /// Takes a plan through the linked stage alone.
    pub async fn replay_linked(&mut self, plan: &Plan<&Input>) -> Option<Report> {
        self.replay_in_clean(&Order {
            linked_only: true,
            ..order(plan, false)
        })
        .await
    }

    /// Replays a plan in a clean sandbox, and leaves that clean. A plan that would not is deferred.
    pub async fn replay_cleanly(&mut self, plan: &Plan<&Input>) -> Option<Report> {
        self.replay_in_clean(&order(plan, false)).await
    }

    /// Replays a plan, whatever that does to its sandbox.
    pub async fn replay(&mut self, plan: &Plan<&Input>) -> Option<Report> {
        let report = self.replay_cleanly(plan).await?;
        if !matches!(report.finding, ReplayFinding::Deferred(_)) {
            return Some(report);
        }
        let order = &order(plan, true);
        if let Some(tainted) = self.tainted.take()
            && let Ok(report) = self.replay_in(tainted, order).await
            && may_stand_if_tainted(&report)
        {
            return Some(report);
        }
        self.tainted = None;
        let report = self.replay_in_clean(order).await?;
        // A server's first start on a machine reads it from disk, which on some file systems looks
        // like sleep. A second try may be in time.
        if report.slept_to_the_deadline {
            return self.replay_in_clean(order).await;
        }
        Some(report)
    }

    /// Replays in a clean sandbox, and in another if that one fails. `None` if every try does.
    async fn replay_in_clean(&mut self, order: &Order<&Plan<&Input>>) -> Option<Report> {
        for attempt in 1..=SANDBOX_TRIES {
            let taken = if order.may_taint {
                self.pool.take_unused().await
            } else {
                self.pool.take().await
            };
            let outcome = match taken {
                Ok(sandbox) => self.replay_in(sandbox, order).await,
                Err(error) => Err(error),
            };
            match outcome {
                Ok(report) => return Some(report),
                Err(error) => tracing::warn!(attempt, %error, "a sandbox failed"),
            }
        }
        None
    }

    /// Replays in this sandbox, and passes it on if it may be used again.
    async fn replay_in(
        &mut self,
        mut sandbox: Sandbox,
        order: &Order<&Plan<&Input>>,
    ) -> Result<Report, SandboxError> {
        let outcome = sandbox.replay(order).await;
        if outcome.is_err() {
            self.pool.count_failure();
        } else if self.pool.may_reuse(&sandbox) {
            match sandbox.taint {
                Taint::Clean => self.pool.hand_back(sandbox),
                Taint::Used | Taint::Unusable => self.tainted = Some(sandbox),
            }
        }
        outcome
    }
}

fn order<P>(plan: P, may_taint: bool) -> Order<P> {
    Order {
        plan,
        may_taint,
        linked_only: false,
    }
}

/// Whether a report from a tainted sandbox can be used. Such a sandbox clears nothing, and its faults
/// may be an earlier alert's doing.
fn may_stand_if_tainted(report: &Report) -> bool {
    match report.finding {
        ReplayFinding::Effect { .. } => true,
        // A doubt about links alone vouches for every other input, as a clearing does.
        ReplayFinding::Withheld { .. } => !report.doubts_only_links,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_protocol::replay::{Doubt, PlanPosition};

    use super::*;

    #[test]
    fn a_tainted_sandbox_can_withhold_but_cannot_clear_or_fail() {
        let mut withheld = Report::from(ReplayFinding::Withheld {
            position: PlanPosition { turn: 0, input: 0 },
            doubt: Doubt::Undecided,
        });
        assert!(may_stand_if_tainted(&withheld));
        withheld.doubts_only_links = true;
        assert!(!may_stand_if_tainted(&withheld));
        for finding in [
            ReplayFinding::NoEffect,
            ReplayFinding::TimedOut,
            ReplayFinding::Crashed,
        ] {
            let report = Report::from(finding);
            assert!(!may_stand_if_tainted(&report), "{report:?}");
        }
    }
}
