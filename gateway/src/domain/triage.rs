//! Where a finished job stands in the analysts' queue.

use std::ops::RangeInclusive;

use sea_orm::{DeriveActiveEnum, EnumIter};
use sentinelsandbox_engine::twin::TwinResult;
use sentinelsandbox_engine::{Concern, Judgement, Priority, RedactedAlert, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Whether a job waits for an analyst. A cleared one starts closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Triage {
    Suppressed,
    Closed,
    Open,
}

impl Triage {
    pub const ALL: [Self; 3] = [Self::Open, Self::Closed, Self::Suppressed];

    /// The triage of a job that has just been given this priority.
    pub fn at_first(priority: Priority) -> Self {
        if priority == Priority::None {
            Self::Closed
        } else {
            Self::Open
        }
    }

    /// Its name in JSON and on a page.
    pub fn code(self) -> &'static str {
        match self {
            Self::Suppressed => "suppressed",
            Self::Closed => "closed",
            Self::Open => "open",
        }
    }

    /// The numbers of every [`Urgency`] that has it.
    pub fn urgencies(self) -> RangeInclusive<i32> {
        let lowest = self as i32 * 100;
        lowest..=lowest + 99
    }
}

/// What the queue sorts by. It is stored as one number, so that one index serves every list: the
/// triage is its hundreds, the priority its tens, and the verdict's own urgency its units.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Urgency(pub i32);

impl Urgency {
    /// The urgency of a job with this standing judgement.
    pub fn of(alert: &RedactedAlert, judgement: &Judgement, triage: Triage) -> Self {
        let lowest = *Self::all_with(triage, Priority::of(alert, judgement)).start();
        Self(lowest + judgement.verdict.urgency(alert.blocked))
    }

    /// The numbers of every urgency with this triage and priority.
    pub fn all_with(triage: Triage, priority: Priority) -> RangeInclusive<i32> {
        let tens = match priority {
            Priority::None => 0,
            Priority::Low => 1,
            Priority::Medium => 2,
            Priority::High => 3,
            _ => 4,
        };
        let lowest = triage.urgencies().start() + tens * 10;
        lowest..=lowest + 9
    }

    pub fn triage(self) -> Triage {
        let is_its = |triage: &Triage| triage.urgencies().contains(&self.0);
        Triage::ALL.into_iter().find(is_its).unwrap_or(Triage::Open)
    }

    pub fn priority(self) -> Priority {
        let is_its =
            |priority: &&Priority| Self::all_with(self.triage(), **priority).contains(&self.0);
        *Priority::ALL
            .iter()
            .find(is_its)
            .unwrap_or(&Priority::Medium)
    }

    pub fn with_triage(self, triage: Triage) -> Self {
        Self(triage.urgencies().start() + self.0 % 100)
    }

    /// The priority that a destination's filter goes by. A suppressed job has none.
    pub fn priority_for_filters(self) -> Priority {
        match self.triage() {
            Triage::Suppressed => Priority::None,
            Triage::Closed | Triage::Open => self.priority(),
        }
    }

    /// Whether the job was settled, or could wait, with no analyst's look at it.
    pub fn needs_no_analyst(self) -> bool {
        self.priority_for_filters() <= Priority::Low
    }
}

/// What a request was, as far as tuning the WAF goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
pub enum Nature {
    /// It was cleared, or its only doubt is a plain link or a rule of site policy.
    Harmless,
    Undecided,
    /// It was reproduced, or worked on a twin.
    Attack,
}

impl Nature {
    /// The nature of a request with this standing judgement.
    pub fn of(judgement: &Judgement) -> Self {
        let twin = judgement.twin.as_ref().map(|answer| answer.result);
        let concern = judgement.only_concern;
        if judgement.verdict.is_confirmed() || twin == Some(TwinResult::Effect) {
            Self::Attack
        } else if judgement.verdict.is_cleared()
            || matches!(concern, Some(Concern::PublicUrl | Concern::SitePolicy))
        {
            Self::Harmless
        } else {
            Self::Undecided
        }
    }
}

/// A judgement with an analyst's verdict in place of the engine's. Of a twin's answers, only an
/// effect outlasts the analyst's word.
pub fn overruled(original: &Judgement, verdict: Verdict) -> Judgement {
    let mut judgement = original.clone();
    judgement.verdict = verdict;
    judgement.reason = "overruled".to_owned();
    judgement.summary = format!(
        "An analyst overruled the verdict {}.",
        original.verdict.code()
    );
    judgement.evidence = None;
    judgement.only_concern = None;
    judgement
        .twin
        .take_if(|answer| answer.result != TwinResult::Effect);
    judgement
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_number_gives_back_its_triage_and_priority() {
        for triage in Triage::ALL {
            for priority in Priority::ALL {
                for number in Urgency::all_with(triage, *priority) {
                    let urgency = Urgency(number);
                    assert_eq!((urgency.triage(), urgency.priority()), (triage, *priority));
                    assert_eq!(urgency.with_triage(Triage::Closed).priority(), *priority);
                }
            }
        }
        // The migration that brought in these numbers writes this one.
        assert_eq!(
            *Urgency::all_with(Triage::Open, Priority::Medium).start(),
            220
        );
    }
}
