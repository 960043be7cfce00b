//! The labels and comments that analysts see on a vendor's alerts, incidents and cases.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use sentinelsandbox_engine::Verdict;
use uuid::Uuid;

use crate::delivery::{Notice, plain_id};

/// Starts every label and comment.
pub(crate) const SIGNATURE: &str = "SentinelSandbox:";
/// Sentinel and Kibana both refuse a comment of more characters.
const LONGEST_COMMENT: usize = 30_000;
/// Kept free for the lines that end a comment.
const ENDING: usize = 1_000;

pub(crate) fn label(verdict: Verdict) -> String {
    format!("{SIGNATURE}{}", verdict.code())
}

/// The verdict that a label of ours stands for.
pub(crate) fn verdict_of(text: &str) -> Option<Verdict> {
    Verdict::ALL
        .into_iter()
        .find(|verdict| label(*verdict).eq_ignore_ascii_case(text))
}

/// How much a verdict needs an analyst. Every doubt outranks a clearing.
pub(crate) fn gravity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::NotReproduced | Verdict::FileNoFindings => 0,
        Verdict::SandboxError => 1,
        Verdict::PolicyRejected => 2,
        Verdict::Inconclusive => 3,
        Verdict::NoApprovedFixture => 4,
        Verdict::FileFindings => 5,
        Verdict::Reproduced => 6,
    }
}

/// The same for the same jobs in any order, so that a later try can find what an earlier one wrote.
pub(crate) fn batch_id(notices: &[&Notice]) -> Uuid {
    let mut jobs: Vec<&str> = notices
        .iter()
        .map(|notice| notice.job_id.as_str())
        .collect();
    jobs.sort_unstable();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, jobs.join(" ").as_bytes())
}

/// One comment for a batch, gravest verdicts first. `paragraph` puts a line of plain text in the vendor's markup.
///
/// If it would be too long, whole lines are left out, so that the markup is never cut.
pub(crate) fn batch_comment(notices: &[&Notice], paragraph: fn(&str) -> String) -> String {
    let mut sorted = notices.to_vec();
    sorted.sort_by_key(|notice| {
        (
            Reverse(gravity(notice.judgement.verdict)),
            &notice.judgement.summary,
        )
    });

    let mut comment = String::new();
    let mut last_heading = String::new();
    for (shown, notice) in sorted.iter().enumerate() {
        let heading = format!(
            "{SIGNATURE} {}. {}",
            notice.judgement.verdict.code(),
            notice.judgement.summary
        );
        let mut entry = if heading == last_heading {
            String::new()
        } else {
            paragraph(&heading)
        };
        entry += &paragraph(&format!(
            "Alert {} (job {})",
            plain_id(&notice.alert_id),
            notice.job_id
        ));
        if comment.len() + entry.len() > LONGEST_COMMENT - ENDING {
            comment += &paragraph(&format!(
                "{} more did not fit here: see the console.",
                sorted.len() - shown
            ));
            break;
        }
        comment += &entry;
        last_heading = heading;
    }
    let limitations: BTreeSet<_> = notices
        .iter()
        .map(|notice| notice.judgement.limitation.as_str())
        .collect();
    comment
        + &paragraph(&format!(
            "{} (batch {})",
            Vec::from_iter(limitations).join(" "),
            batch_id(notices)
        ))
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_engine::LIMITATION;

    use super::*;
    use crate::testing::notice_of;

    #[test]
    fn a_long_batch_loses_its_mildest_verdicts_and_no_markup() {
        let mut notices: Vec<_> = (0..2000)
            .map(|job| notice_of(&format!("j{job}"), Verdict::NotReproduced, &[]))
            .collect();
        notices.push(notice_of("grave", Verdict::Reproduced, &[]));
        let comment = batch_comment(&notices.iter().collect::<Vec<_>>(), |line| {
            format!("<p>{line}</p>")
        });

        assert!(comment.len() <= LONGEST_COMMENT && comment.ends_with(")</p>"));
        assert!(comment.starts_with("<p>SentinelSandbox: SYNTHETIC_REPRODUCTION_SUCCESSFUL"));
        let left_out = notices.len() - comment.matches("(job ").count();
        assert!(
            comment.contains("(job grave)") && comment.contains(&format!("<p>{left_out} more"))
        );
        assert!(comment.contains(LIMITATION));
    }

    #[test]
    fn a_batch_s_id_depends_on_its_jobs_and_not_their_order() {
        let [a, b] = ["a", "b"].map(|job| notice_of(job, Verdict::Inconclusive, &[]));
        assert_eq!(batch_id(&[&a, &b]), batch_id(&[&b, &a]));
        assert_ne!(batch_id(&[&a, &b]), batch_id(&[&a]));
    }
}
