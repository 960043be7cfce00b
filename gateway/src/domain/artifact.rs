//! The names of a job's artifacts, and which of them are safe to hand out.

/// The alert or file that the job was given.
pub const INPUT: &str = "input";
/// The judgement.
pub const VERDICT: &str = "verdict.json";
/// A file's sanitised report.
pub const REPORT: &str = "report.json";
/// A file's indicators, as STIX.
pub const INDICATORS: &str = "indicators.stix.json";

/// Whether an artifact is not known to be sanitised. A raw one goes in no bundle: downloading it
/// takes the analyst role, and is audited.
pub fn is_raw(artifact: &str) -> bool {
    ![VERDICT, REPORT, INDICATORS].contains(&artifact)
}
