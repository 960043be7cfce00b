//! The request behind an alert, which may reach the gateway late, and more than once.

use chrono::{DateTime, Utc};
use sentinelsandbox_connectors::intake::event_time;
use sentinelsandbox_engine::RedactedAlert;
use serde_json::json;

use crate::support::digest::sha256;

const KEY_DIGITS: usize = 20;

/// When the request was made, if its log says so.
pub fn time_of_event(alert: &RedactedAlert) -> Option<DateTime<Utc>> {
    event_time(alert.time.as_deref()?)
}

/// What every copy of an alert shares, whichever way it came. Senders reuse ids, so where no time
/// tells two requests apart, their inputs must.
pub fn event_key(alert: &RedactedAlert) -> String {
    let when = match time_of_event(alert) {
        Some(time) => json!(time.timestamp()),
        None => json!(alert.inputs),
    };
    let parts = json!([alert.id, when, alert.source_ip, alert.host, alert.path]);
    let mut key = sha256(parts.to_string().as_bytes());
    key.truncate(KEY_DIGITS);
    key
}
