//! A verdict as an OCSF Detection Finding.

use sentinelsandbox_engine::Verdict;
use serde_json::{Value, json};

use crate::delivery::{Notice, PRODUCT};
use crate::fields::Fields;

const SCHEMA_VERSION: &str = "1.3.0";
const FINDINGS_CATEGORY: u32 = 2;
const DETECTION_FINDING: u32 = 2004;
const CREATE: u32 = 1;
const NEW: u32 = 1;

/// Its status is always New: closing an alert is left to the receiver.
pub fn finding(notice: &Notice) -> Value {
    let judgement = &notice.judgement;
    let (severity_id, severity) = match judgement.verdict {
        Verdict::Reproduced => (4, "High"),
        Verdict::FileFindings => (3, "Medium"),
        Verdict::NotReproduced | Verdict::FileNoFindings => (1, "Informational"),
        _ => (0, "Unknown"),
    };
    json!({
        "category_uid": FINDINGS_CATEGORY,
        "class_uid": DETECTION_FINDING,
        "activity_id": CREATE,
        "type_uid": DETECTION_FINDING * 100 + CREATE,
        "time": notice.decided_at.timestamp_millis(),
        "severity_id": severity_id,
        "severity": severity,
        "status_id": NEW,
        "message": notice.comment(),
        "metadata": {
            "version": SCHEMA_VERSION,
            "uid": notice.job_id,
            "product": {"name": PRODUCT, "vendor_name": PRODUCT, "version": env!("CARGO_PKG_VERSION")},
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

/// Whether a record is a finding that we sent.
pub fn is_our_finding(record: Fields) -> bool {
    record
        .text("metadata.product.name")
        .is_some_and(|name| name == PRODUCT)
        && record.text("class_uid") == Some(DETECTION_FINDING.to_string())
        && record.has("finding_info.uid")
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
