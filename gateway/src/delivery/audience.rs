//! The rule for who is told of a verdict.

use sentinelsandbox_engine::Verdict;

use crate::domain::JobKind;

/// Who is told of a verdict. Whatever the answer, the verdict is stored, signed and audited.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Audience {
    /// It shows only on its own job's page.
    Nobody,
    /// It enters the lists and reports.
    Analysts,
    /// It enters the lists and reports, and is sent to the connector's destinations.
    AnalystsAndSiem,
}

impl Audience {
    /// The audience for a verdict. `came_in_alert` says that the job's file was found in an alert's
    /// request.
    pub fn of(kind: &JobKind, verdict: Verdict, came_in_alert: bool) -> Self {
        match kind {
            JobKind::Alert => Self::AnalystsAndSiem,
            // A model's proposal can raise an alarm, and can never clear or cast doubt.
            JobKind::Investigation { .. } if verdict.is_confirmed() => Self::AnalystsAndSiem,
            JobKind::Investigation { .. } => Self::Nobody,
            // Beside the verdict on its alert, this one would read as a clearing of that alert.
            JobKind::File(_) if came_in_alert && verdict.is_cleared() => Self::Analysts,
            JobKind::File(_) => Self::AnalystsAndSiem,
            // Its answer is shown and sent as a part of its parent's verdict.
            JobKind::Twin { .. } => Self::Nobody,
            // A drafted rule is meant to match its file, so a match is no news.
            JobKind::RuleTrial { .. } => Self::Nobody,
        }
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_engine::files::Analysis;

    use super::*;

    #[test]
    fn a_siem_is_told_nothing_that_could_pass_for_a_clearing_or_a_second_alarm() {
        use Audience::{Analysts, AnalystsAndSiem, Nobody};
        let investigation = JobKind::Investigation {
            spec: String::new(),
        };
        let trial = JobKind::RuleTrial {
            rule: String::new(),
        };
        let file = JobKind::File(Analysis::Static);
        for (kind, verdict, came_in_alert, audience) in [
            (
                &JobKind::Alert,
                Verdict::NotReproduced,
                false,
                AnalystsAndSiem,
            ),
            (&investigation, Verdict::Reproduced, false, AnalystsAndSiem),
            (&investigation, Verdict::NotReproduced, false, Nobody),
            (&file, Verdict::FileNoFindings, false, AnalystsAndSiem),
            (&file, Verdict::FileNoFindings, true, Analysts),
            (&file, Verdict::Inconclusive, true, AnalystsAndSiem),
            (&trial, Verdict::FileFindings, false, Nobody),
        ] {
            assert_eq!(Audience::of(kind, verdict, came_in_alert), audience);
        }
    }
}
