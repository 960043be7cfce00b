//! Whether a person should look at an alert. The verdict says only what its input can do.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::concern::Concern;
use super::judgement::Judgement;
use super::twin::TwinResult;
use crate::redaction::RedactedAlert;

/// How much an alert needs a person, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Priority {
    /// It was cleared.
    None,
    /// It was stopped, it found nothing, or only a small doubt remains.
    Low,
    /// It was neither cleared nor reproduced.
    Medium,
    /// It can do harm, and may have reached the application.
    High,
    /// It works on a copy of the application, and may have reached the real one.
    Critical,
}

impl Priority {
    /// Every priority, from least to most.
    pub const ALL: &[Self] = &[
        Self::None,
        Self::Low,
        Self::Medium,
        Self::High,
        Self::Critical,
    ];

    /// The priority of an alert or a file. Both arguments are stored with a job, by every release.
    pub fn of(alert: &RedactedAlert, judgement: &Judgement) -> Self {
        Facts::of(alert, judgement).priority()
    }

    /// Its name in JSON, on the command line and in a SIEM.
    pub fn code(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }

    /// The priority with exactly this [code](Self::code).
    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.code() == code)
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.code())
    }
}

/// Whether a status says that the server has nothing at the path.
pub fn is_not_found(status: Option<u16>) -> bool {
    matches!(status, Some(404 | 410))
}

/// All that a priority depends on.
struct Facts<'a> {
    judgement: &'a Judgement,
    /// Whether the WAF is known to have stopped the request.
    is_blocked: bool,
    status: Option<u16>,
    twin: Option<TwinResult>,
}

impl<'a> Facts<'a> {
    fn of(alert: &RedactedAlert, judgement: &'a Judgement) -> Self {
        Self {
            judgement,
            is_blocked: alert.blocked == Some(true),
            status: alert.status,
            twin: judgement.twin.as_ref().map(|answer| answer.result),
        }
    }

    /// The first row that fits decides.
    fn priority(&self) -> Priority {
        let rows = [
            (self.works_and_got_through(), Priority::Critical),
            (self.works_but_was_blocked(), Priority::High),
            (self.is_cleared(), Priority::None),
            (self.can_wait(), Priority::Low),
            (self.is_confirmed(), Priority::High),
        ];
        let first = rows.into_iter().find(|(fits, _)| *fits);
        first.map_or(Priority::Medium, |(_, priority)| priority)
    }

    fn works_and_got_through(&self) -> bool {
        self.twin == Some(TwinResult::Effect) && !self.is_blocked
    }

    fn works_but_was_blocked(&self) -> bool {
        self.twin == Some(TwinResult::Effect) && self.is_blocked
    }

    fn is_cleared(&self) -> bool {
        self.judgement.verdict.is_cleared()
    }

    fn can_wait(&self) -> bool {
        self.is_blocked
            || self.twin == Some(TwinResult::NoEffect)
            || self.found_no_file()
            || self.has_only_a_small_doubt()
    }

    /// A status lowers nothing else: a lookup fires from the log line of a 404.
    fn found_no_file(&self) -> bool {
        self.judgement.only_concern == Some(Concern::FileAccess) && is_not_found(self.status)
    }

    fn has_only_a_small_doubt(&self) -> bool {
        let is_small = matches!(
            self.judgement.only_concern,
            Some(Concern::SitePolicy | Concern::PublicUrl | Concern::UnloggedPart)
        );
        is_small && !self.is_confirmed()
    }

    fn is_confirmed(&self) -> bool {
        self.judgement.verdict.is_confirmed()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Verdict, build};

    const NOT_KNOWN_BLOCKED: [Option<bool>; 2] = [None, Some(false)];

    fn judgement(verdict: Verdict, only_concern: Option<Concern>) -> Judgement {
        let versions = build::versions("1".to_owned(), "1", None);
        let mut judgement = build::judgement(verdict, "r", "s", versions, "embedded");
        judgement.only_concern = only_concern;
        judgement
    }

    fn alert(blocked: Option<bool>, status: u16) -> RedactedAlert {
        RedactedAlert {
            blocked,
            status: Some(status),
            ..RedactedAlert::default()
        }
    }

    fn priority(verdict: Verdict, concern: Option<Concern>, status: u16) -> Priority {
        Priority::of(&alert(None, status), &judgement(verdict, concern))
    }

    fn with_twin(verdict: Verdict, blocked: Option<bool>, result: TwinResult) -> Priority {
        let mut judgement = judgement(verdict, None);
        judgement.twin = Some(build::twin_answer("n", "i", result, "r", String::new()));
        Priority::of(&alert(blocked, 200), &judgement)
    }

    #[test]
    fn a_twin_that_proved_nothing_changes_nothing() {
        for verdict in Verdict::ALL {
            for result in [TwinResult::NotReached, TwinResult::Error] {
                assert_eq!(
                    with_twin(verdict, None, result),
                    priority(verdict, None, 200)
                );
            }
        }
    }

    #[test]
    fn an_effect_on_a_twin_is_critical_or_if_blocked_high_whatever_the_verdict() {
        for verdict in Verdict::ALL {
            for blocked in NOT_KNOWN_BLOCKED {
                assert_eq!(
                    with_twin(verdict, blocked, TwinResult::Effect),
                    Priority::Critical
                );
            }
            assert_eq!(
                with_twin(verdict, Some(true), TwinResult::Effect),
                Priority::High
            );
        }
    }

    #[test]
    fn what_is_cleared_is_none_and_all_else_is_low_if_blocked_or_inert_on_a_twin() {
        for verdict in Verdict::ALL {
            let expected = if verdict.is_cleared() {
                Priority::None
            } else {
                Priority::Low
            };
            let blocked = Priority::of(&alert(Some(true), 403), &judgement(verdict, None));
            assert_eq!(blocked, expected, "{verdict:?}");
            assert_eq!(
                with_twin(verdict, None, TwinResult::NoEffect),
                expected,
                "{verdict:?}"
            );
        }
    }

    #[test]
    fn only_a_404_or_a_410_lowers_a_file_read_or_a_probe() {
        let file = Some(Concern::FileAccess);
        for (verdict, otherwise) in [
            (Verdict::Reproduced, Priority::High),
            (Verdict::Inconclusive, Priority::Medium),
        ] {
            for status in [404, 410] {
                assert_eq!(priority(verdict, file, status), Priority::Low);
                assert_eq!(priority(verdict, None, status), otherwise);
            }
            for status in [200, 302, 400, 403, 500] {
                assert_eq!(priority(verdict, file, status), otherwise);
            }
        }
    }

    #[test]
    fn a_small_doubt_is_low_unless_something_had_an_effect() {
        for concern in [
            Concern::SitePolicy,
            Concern::PublicUrl,
            Concern::UnloggedPart,
        ] {
            let of = |verdict| priority(verdict, Some(concern), 200);
            assert_eq!(of(Verdict::Inconclusive), Priority::Low);
            assert_eq!(of(Verdict::Reproduced), Priority::High);
        }
    }

    #[test]
    fn what_got_through_is_high_if_confirmed_and_medium_if_in_doubt() {
        use Priority::{High, Medium};
        let cleared = Priority::None;
        for blocked in NOT_KNOWN_BLOCKED {
            assert_eq!(
                Verdict::ALL.map(|it| Priority::of(&alert(blocked, 200), &judgement(it, None))),
                [High, cleared, Medium, Medium, Medium, Medium, High, cleared]
            );
        }
    }

    #[test]
    fn priorities_are_in_order_and_written_as_their_codes() {
        assert!(Priority::ALL.is_sorted());
        for priority in Priority::ALL {
            assert_eq!(json!(priority), priority.code());
            assert_eq!(Priority::from_code(priority.code()), Some(*priority));
        }
        assert_eq!(Priority::from_code("High"), None);
    }
}
