//! The rules that turn a report into its verdict. `tests.rs` runs an example of each.
//!
//! | Rule | Verdict | Reason |
//! |---|---|---|
//! | [`refuse`] | `POLICY_REJECTED` | The refusal's code |
//! | [`fail`] | `SANDBOX_ERROR` | `sandbox_failed` |
//! | [`gravest_finding`] | `FILE_FINDINGS` | That finding's code |
//! | [`first_gap`], [`is_unreported`] | `INCONCLUSIVE` | That gap's code |
//! | None of these | `FILE_NO_FINDINGS` | `no_findings` |
//!
//! A summary is made only of fixed words, so nothing in a file can write one.

use sentinelsandbox_protocol::analysis::{Concern, Obstacle, WINDOWS_PROGRAM};

use super::refusal::FileRefusal;
use super::report::FileReport;
use crate::Verdict;

/// Gives its verdict to a file that was not analysed, or not run as asked.
pub fn refuse(report: FileReport, refusal: &FileRefusal) -> FileReport {
    let summary = refusal.summary();
    with_verdict(report, Verdict::PolicyRejected, refusal.reason(), &summary)
}

/// Gives its verdict to a file for which no analyser could be started.
pub fn fail(report: FileReport) -> FileReport {
    let summary = "The sandbox failed, so nothing is known about the file.";
    with_verdict(report, Verdict::SandboxError, "sandbox_failed", summary)
}

/// Gives its verdict to a file that was analysed. "No findings" is what remains when no other rule
/// applies.
pub fn conclude(mut report: FileReport) -> FileReport {
    if report.gaps.is_empty() && is_unreported(&report) {
        report.add_gap(Obstacle::AnalyserStopped, "it did not report on this file");
    }
    report.findings.sort_by_key(|finding| finding.code);
    report.gaps.sort_by_key(|gap| gap.code);

    let (verdict, reason) = if let Some(concern) = gravest_finding(&report) {
        (Verdict::FileFindings, concern.code())
    } else if let Some(obstacle) = first_gap(&report) {
        (Verdict::Inconclusive, obstacle.code())
    } else {
        (Verdict::FileNoFindings, "no_findings".to_owned())
    };
    let summary = summarise(&report);
    with_verdict(report, verdict, &reason, &summary)
}

/// Rule: any finding, such as a macro, decides the verdict, even beside gaps. An indicator alone is
/// no finding.
fn gravest_finding(report: &FileReport) -> Option<Concern> {
    report.findings.iter().map(|finding| finding.code).min()
}

/// Rule: any gap, such as an encrypted member, rules out "no findings".
fn first_gap(report: &FileReport) -> Option<Obstacle> {
    report.gaps.iter().map(|gap| gap.code).min()
}

/// Rule: an analyser that finished without an entry of this file's hash has examined nothing, and
/// that is a gap.
fn is_unreported(report: &FileReport) -> bool {
    match (report.members.first(), &report.sha256) {
        (Some(file), Some(sha256)) => file.entry.sha256 != *sha256,
        _ => true,
    }
}

/// The summary of a report whose findings and gaps are sorted.
fn summarise(report: &FileReport) -> String {
    let mut found: Vec<_> = report
        .findings
        .iter()
        .map(|finding| finding.code.words())
        .collect();
    let mut missed: Vec<_> = report.gaps.iter().map(|gap| gap.code.words()).collect();
    found.dedup();
    missed.dedup();

    let mut sentences = Vec::new();
    if !found.is_empty() {
        sentences.push(format!("Found {}.", found.join("; ")));
    }
    if !missed.is_empty() {
        sentences.push(format!(
            "The analysis is incomplete: {}.",
            missed.join("; ")
        ));
    }
    if sentences.is_empty() {
        sentences.push("No findings.".to_owned());
    }
    if report.media_type() == WINDOWS_PROGRAM {
        sentences.push("It is a Windows program, and was not run.".to_owned());
    }
    sentences.join(" ")
}

fn with_verdict(
    mut report: FileReport,
    verdict: Verdict,
    reason: &str,
    summary: &str,
) -> FileReport {
    report.judgement.verdict = verdict;
    report.judgement.reason = reason.to_owned();
    report.judgement.summary = summary.to_owned();
    report
}
