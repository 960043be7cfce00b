//! Which alerts an admin has let us close in a vendor's product, and when one is opened again.

use sentinelsandbox_model::{Priority, Verdict};

use super::notice::Notice;
use crate::record::CARRIES_FILE;

/// How far an admin has opted in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Closing {
    Nothing,
    Cleared,
    ClearedAndLow,
}

impl Closing {
    /// What a destination's `close_cleared` and `close_low` ask for.
    pub fn new(close_cleared: bool, close_low: bool) -> Self {
        match (close_cleared, close_low) {
            (_, true) => Self::ClearedAndLow,
            (true, false) => Self::Cleared,
            (false, false) => Self::Nothing,
        }
    }

    /// Whether a notice closes its alert.
    pub fn closes(self, notice: &Notice) -> bool {
        !notice.stays_open() && self.covers(notice, notice.judgement.verdict, notice.priority())
    }

    /// Whether a notice is an analyst's word, or a later replay's, against a verdict that has closed
    /// its alert.
    pub fn reopens(self, notice: &Notice) -> bool {
        let Some((verdict, priority)) = notice.first_sent() else {
            return false;
        };
        let is_against = match notice.overruled_by() {
            Some(_) => !notice.judgement.verdict.is_cleared(),
            None => notice.priority() >= Priority::High,
        };
        is_against && self.covers(notice, verdict, priority)
    }

    fn covers(self, notice: &Notice, verdict: Verdict, priority: Priority) -> bool {
        let is_cleared = verdict == Verdict::NotReproduced;
        let is_low = priority == Priority::Low && verdict != Verdict::SandboxError;
        let is_chosen = match self {
            Self::Nothing => false,
            Self::Cleared => is_cleared,
            Self::ClearedAndLow => is_cleared || is_low,
        };
        // A file that the request uploaded has a verdict of its own.
        is_chosen && !notice.origin.contains_key(CARRIES_FILE)
    }
}

#[cfg(test)]
mod tests {
    use Verdict::{FileNoFindings, Inconclusive, NotReproduced, Reproduced, SandboxError};

    use super::*;
    use crate::testing::notice_of;

    const ALL: [Closing; 3] = [Closing::Nothing, Closing::Cleared, Closing::ClearedAndLow];

    #[test]
    fn what_a_setting_closes_is_what_an_overruling_reopens() {
        for (verdict, priority, expected) in [
            (NotReproduced, Priority::None, [false, true, true]),
            (Inconclusive, Priority::Low, [false, false, true]),
            (Reproduced, Priority::Low, [false, false, true]),
            (Inconclusive, Priority::Medium, [false; 3]),
            (SandboxError, Priority::Low, [false; 3]),
            (FileNoFindings, Priority::None, [false; 3]),
        ] {
            let first = notice_of("j", verdict, &[]).with_priority(priority);
            assert_eq!(ALL.map(|it| it.closes(&first)), expected, "{verdict:?}");

            let unsent = notice_of("j", Reproduced, &[]).overruling(verdict, "ann");
            assert_eq!(ALL.map(|it| it.reopens(&unsent)), [false; 3]);
            let sent = unsent.after_sending(verdict, priority);
            assert_eq!(ALL.map(|it| it.reopens(&sent)), expected, "{verdict:?}");
        }
    }

    #[test]
    fn a_replay_reopens_a_closed_alert_only_if_it_finds_that_the_input_acts() {
        for (verdict, reopens) in [(Reproduced, true), (Inconclusive, false)] {
            let replay = notice_of("j", verdict, &[]).after_sending(NotReproduced, Priority::None);
            assert_eq!(Closing::Cleared.reopens(&replay), reopens);
        }
    }

    #[test]
    fn an_analyst_s_clearing_neither_closes_nor_reopens() {
        let notice = notice_of("j", NotReproduced, &[])
            .overruling(Inconclusive, "ann")
            .after_sending(Inconclusive, Priority::Low);
        assert!(
            !ALL.iter()
                .any(|it| it.closes(&notice) || it.reopens(&notice))
        );
    }
}
