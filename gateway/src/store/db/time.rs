//! Times as the tables hold them: milliseconds since 1970.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// The present time.
pub fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

/// The time this long from now.
pub fn after(duration: Duration) -> i64 {
    now().saturating_add(millis(duration))
}

/// The time this long ago.
pub fn before(duration: Duration) -> i64 {
    now().saturating_sub(millis(duration))
}

/// A stored time as a date.
pub fn time_of(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}
