//! Recognises an echo: one of our own verdicts, which a SIEM has sent back as if it were an alert.
//!
//! Only a record's own keys count, never text that a request could hold.

use super::fields::JsonFields;

/// The name that marks everything that we send.
pub const PRODUCT: &str = "sentinelsandbox";
/// The OCSF class in which a verdict is sent.
pub const DETECTION_FINDING: u32 = 2004;

/// Whether a record is a verdict that we sent, in either of its forms.
pub fn is_our_verdict(record: JsonFields) -> bool {
    is_our_event(record) || is_our_finding(record)
}

/// Whether a record is a verdict that we sent as an event with flat keys.
fn is_our_event(record: JsonFields) -> bool {
    record.is("product", PRODUCT) && record.has("job_id") && record.has("verdict")
}

/// Whether a record is a verdict that we sent as an OCSF finding.
pub fn is_our_finding(record: JsonFields) -> bool {
    record.is("metadata.product.name", PRODUCT)
        && record.is("class_uid", &DETECTION_FINDING.to_string())
        && record.has("finding_info.uid")
}
