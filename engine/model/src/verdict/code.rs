//! The verdicts, their codes, and how they rank.
//!
//! No match here has a wildcard, so that a verdict cannot go unranked.

use serde::{Deserialize, Serialize};

/// What became of an alert or a file.
///
/// Its derived order is only that of this list. To sort by importance, use [`rank`](Self::rank).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verdict {
    /// An input had an effect on a vulnerable fixture, and none on its control.
    #[serde(rename = "SYNTHETIC_REPRODUCTION_SUCCESSFUL")]
    Reproduced,
    /// The request was whole, and no input had an effect on any fixture. The alert is cleared.
    #[serde(rename = "NOT_REPRODUCED_IN_FIXTURE")]
    NotReproduced,
    /// No fixture at hand can run what the input may be.
    #[serde(rename = "NO_APPROVED_FIXTURE")]
    NoApprovedFixture,
    /// Something was missing, or a replay or an analysis could not decide.
    #[serde(rename = "INCONCLUSIVE")]
    Inconclusive,
    /// A limit or a setting forbade the work.
    #[serde(rename = "POLICY_REJECTED")]
    PolicyRejected,
    /// The sandbox failed, so nothing is known.
    #[serde(rename = "SANDBOX_ERROR")]
    SandboxError,
    /// A check found something in a file.
    #[serde(rename = "FILE_FINDINGS")]
    FileFindings,
    /// The whole file was analysed, and no check found anything.
    #[serde(rename = "FILE_NO_FINDINGS")]
    FileNoFindings,
}

impl Verdict {
    /// Every verdict.
    pub const ALL: [Self; 8] = [
        Self::Reproduced,
        Self::NotReproduced,
        Self::NoApprovedFixture,
        Self::Inconclusive,
        Self::PolicyRejected,
        Self::SandboxError,
        Self::FileFindings,
        Self::FileNoFindings,
    ];

    /// The verdict's name in JSON, in the database and in a SIEM.
    pub fn code(self) -> &'static str {
        match self {
            Self::Reproduced => "SYNTHETIC_REPRODUCTION_SUCCESSFUL",
            Self::NotReproduced => "NOT_REPRODUCED_IN_FIXTURE",
            Self::NoApprovedFixture => "NO_APPROVED_FIXTURE",
            Self::Inconclusive => "INCONCLUSIVE",
            Self::PolicyRejected => "POLICY_REJECTED",
            Self::SandboxError => "SANDBOX_ERROR",
            Self::FileFindings => "FILE_FINDINGS",
            Self::FileNoFindings => "FILE_NO_FINDINGS",
        }
    }

    /// The verdict with exactly this [code](Self::code).
    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|verdict| verdict.code() == code)
    }

    /// Whether everything was examined and nothing was found, in an alert or in a file.
    pub fn is_cleared(self) -> bool {
        match self {
            Self::NotReproduced | Self::FileNoFindings => true,
            Self::Reproduced
            | Self::FileFindings
            | Self::NoApprovedFixture
            | Self::Inconclusive
            | Self::PolicyRejected
            | Self::SandboxError => false,
        }
    }

    /// Whether something was found: an input's effect, or a finding in a file.
    pub fn is_confirmed(self) -> bool {
        match self {
            Self::Reproduced | Self::FileFindings => true,
            Self::NotReproduced
            | Self::FileNoFindings
            | Self::NoApprovedFixture
            | Self::Inconclusive
            | Self::PolicyRejected
            | Self::SandboxError => false,
        }
    }

    /// How much the verdict needs an analyst, from 0. Every doubt outranks a clearing, and every
    /// confirmation outranks a doubt.
    pub fn rank(self) -> u8 {
        match self {
            Self::NotReproduced | Self::FileNoFindings => 0,
            Self::SandboxError => 1,
            Self::PolicyRejected => 2,
            Self::Inconclusive => 3,
            Self::NoApprovedFixture => 4,
            Self::FileFindings => 5,
            Self::Reproduced => 6,
        }
    }

    /// How soon an analyst should look, from 0 to 4, given whether the WAF blocked the request.
    ///
    /// The gateway stores these numbers and sorts by them, so they must not change.
    #[doc(hidden)]
    pub fn urgency(self, blocked: Option<bool>) -> i32 {
        match self {
            Self::Reproduced => match blocked {
                Some(false) => 4,
                None => 3,
                Some(true) => 2,
            },
            Self::FileFindings => 3,
            Self::NoApprovedFixture
            | Self::Inconclusive
            | Self::PolicyRejected
            | Self::SandboxError => 1,
            Self::NotReproduced | Self::FileNoFindings => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const BLOCKED: [Option<bool>; 3] = [Some(false), None, Some(true)];

    #[test]
    fn a_verdict_is_written_as_its_code_and_read_from_it() {
        for verdict in Verdict::ALL {
            assert_eq!(json!(verdict), verdict.code());
            assert_eq!(Verdict::from_code(verdict.code()), Some(verdict));
        }
        assert_eq!(Verdict::from_code("inconclusive"), None);
    }

    #[test]
    fn rank_and_urgency_both_put_a_clearing_below_a_doubt_below_a_confirmation() {
        let tier = |verdict: Verdict| match (verdict.is_cleared(), verdict.is_confirmed()) {
            (true, false) => 0,
            (false, false) => 1,
            (false, true) => 2,
            (true, true) => panic!("{verdict:?} is both cleared and confirmed"),
        };
        for lower in Verdict::ALL {
            assert_eq!(lower.rank() == 0, lower.is_cleared());
            for higher in Verdict::ALL {
                if tier(lower) < tier(higher) {
                    assert!(lower.rank() < higher.rank(), "{lower:?}, {higher:?}");
                    let most = BLOCKED.map(|blocked| lower.urgency(blocked));
                    let least = BLOCKED.map(|blocked| higher.urgency(blocked));
                    assert!(most.iter().max() < least.iter().min());
                }
            }
        }
    }

    #[test]
    fn the_stored_urgencies_stay_as_they_are() {
        let urgencies = |blocked| Verdict::ALL.map(|verdict| verdict.urgency(blocked));
        assert_eq!(urgencies(Some(false)), [4, 0, 1, 1, 1, 1, 3, 0]);
        assert_eq!(urgencies(None), [3, 0, 1, 1, 1, 1, 3, 0]);
        assert_eq!(urgencies(Some(true)), [2, 0, 1, 1, 1, 1, 3, 0]);
    }
}
