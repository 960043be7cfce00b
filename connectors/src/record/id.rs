//! Ids for alerts whose record has none.

use sentinelsandbox_model::Alert;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// An id made from a record's text. It is the same each time, so a repeat is seen to be one.
pub fn digest_id(record: &str) -> String {
    hex::encode(&Sha256::digest(record)[..10])
}

/// Gives an alert that has no id one made from its record.
pub fn ensure_id(alert: &mut Alert, record: &Value) {
    if alert.id.is_empty() {
        alert.id = digest_id(&record.to_string());
    }
}
