//! The labels and comments that analysts see on a vendor's alerts, incidents and cases.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use sentinelsandbox_model::{Priority, Verdict};
use uuid::Uuid;

use super::notice::{Notice, plain_id};

/// The start of every label and comment of ours.
pub(crate) const PREFIX: &str = "SentinelSandbox:";
/// The most characters that Sentinel and Kibana accept in a comment.
const LONGEST_COMMENT: usize = 30_000;
/// The room that is kept for the lines that end a comment.
const ROOM_FOR_ENDING: usize = 1_500;

/// The label or tag that shows a verdict.
pub(crate) fn label(verdict: Verdict) -> String {
    format!("{PREFIX}{}", verdict.code())
}

/// The verdict that a label of ours stands for. A vendor may have changed the label's case.
pub(crate) fn verdict_of(text: &str) -> Option<Verdict> {
    Verdict::ALL
        .into_iter()
        .find(|verdict| label(*verdict).eq_ignore_ascii_case(text))
}

/// An id for a batch of verdicts.
///
/// It is the same for the same jobs in any order, so a later try can find what an earlier one
/// wrote.
pub(crate) fn batch_id(notices: &[&Notice]) -> Uuid {
    let mut jobs: Vec<String> = notices.iter().map(|notice| notice.message_id()).collect();
    jobs.sort_unstable();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, jobs.join(" ").as_bytes())
}

/// One comment for a batch, with what is critical and then the verdicts of highest rank first.
///
/// `paragraph` puts a line of plain text in the vendor's markup. If the comment would be too long,
/// whole lines are left out, so that the markup is never cut.
pub(crate) fn batch_comment(notices: &[&Notice], paragraph: fn(&str) -> String) -> String {
    let mut sorted = notices.to_vec();
    sorted.sort_by_key(|notice| {
        (
            notice.priority() != Priority::Critical,
            Reverse(notice.judgement.verdict.rank()),
            Reverse(notice.priority()),
            &notice.judgement.summary,
        )
    });

    let mut comment = String::new();
    let mut last_heading = String::new();
    for (shown, notice) in sorted.iter().enumerate() {
        let heading = notice.heading();
        let mut lines = String::new();
        if heading != last_heading {
            lines += &paragraph(&heading);
        }
        let alert_id = plain_id(&notice.alert_id);
        let link = notice.link().unwrap_or_default();
        lines += &paragraph(format!("Alert {alert_id} {} {link}", notice.reference()).trim_end());

        if comment.len() + lines.len() > LONGEST_COMMENT - ROOM_FOR_ENDING {
            let left_out = sorted.len() - shown;
            comment += &paragraph(&format!(
                "{left_out} more did not fit here: see the console."
            ));
            break;
        }
        comment += &lines;
        last_heading = heading;
    }
    comment + &paragraph(&last_line(notices))
}

/// The line that ends a comment: what its verdicts do not prove, and the batch's id.
fn last_line(notices: &[&Notice]) -> String {
    let limitations: BTreeSet<_> = notices
        .iter()
        .flat_map(|notice| notice.limitations())
        .collect();
    let limitations = Vec::from_iter(limitations).join(" ");
    format!("{limitations} (batch {})", batch_id(notices))
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::LIMITATION;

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
