//! A verdict as an OCSF Detection Finding.

use sentinelsandbox_model::Verdict;
use serde_json::{Value, json};

use crate::delivery::Notice;
use crate::record::echo::{DETECTION_FINDING, PRODUCT};

const SCHEMA_VERSION: &str = "1.3.0";
const FINDINGS_CATEGORY: u32 = 2;
const ACTIVITY_CREATE: u32 = 1;
const ACTIVITY_UPDATE: u32 = 2;
const STATUS_NEW: u32 = 1;

/// The finding for a verdict. Its status is always New: closing an alert is left to the receiver.
pub fn finding(notice: &Notice) -> Value {
    let judgement = &notice.judgement;
    let (severity_id, severity) = severity(judgement.verdict);
    let activity = match notice.overruled_by() {
        Some(_) => ACTIVITY_UPDATE,
        None => ACTIVITY_CREATE,
    };
    json!({
        "category_uid": FINDINGS_CATEGORY,
        "class_uid": DETECTION_FINDING,
        "activity_id": activity,
        "type_uid": DETECTION_FINDING * 100 + activity,
        "time": notice.decided_at.timestamp_millis(),
        "severity_id": severity_id,
        "severity": severity,
        "status_id": STATUS_NEW,
        "message": notice.comment(),
        "metadata": {
            "version": SCHEMA_VERSION,
            "uid": notice.message_id(),
            "product": {
                "name": PRODUCT,
                "vendor_name": PRODUCT,
                "version": env!("CARGO_PKG_VERSION"),
            },
        },
        "finding_info": {
            "uid": notice.job_id,
            "title": judgement.verdict.code(),
            "desc": judgement.summary,
            "types": judgement.class.as_slice(),
        },
        "unmapped": notice.event(),
    })
}

/// OCSF's id and word for a verdict's severity.
fn severity(verdict: Verdict) -> (u8, &'static str) {
    match verdict {
        Verdict::Reproduced => (4, "High"),
        Verdict::FileFindings => (3, "Medium"),
        Verdict::NotReproduced | Verdict::FileNoFindings => (1, "Informational"),
        Verdict::NoApprovedFixture
        | Verdict::Inconclusive
        | Verdict::PolicyRejected
        | Verdict::SandboxError => (0, "Unknown"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{notice, receive};

    #[test]
    fn a_finding_that_comes_back_is_no_alert() {
        let finding = finding(&notice());
        assert!(receive("generic", &finding).is_empty());
        assert!(receive("shuffle", json!({"source": "shuffle", "alert": finding})).is_empty());
        assert!(
            receive(
                "splunk",
                json!({"sid": "s", "result": {"_raw": finding.to_string()}})
            )
            .is_empty()
        );
    }
}
