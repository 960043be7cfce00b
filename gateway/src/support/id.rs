//! Ids are UUIDs of version 7. They sort by the time that they were made, and say what it was.

use chrono::{DateTime, Utc};
use uuid::Uuid;

pub fn new_id() -> String {
    Uuid::now_v7().to_string()
}

pub fn made_at(id: &str) -> DateTime<Utc> {
    let made = Uuid::try_parse(id)
        .ok()
        .and_then(|id| id.get_timestamp())
        .map(|time| time.to_unix());
    made.and_then(|(seconds, nanoseconds)| {
        DateTime::from_timestamp(seconds.try_into().ok()?, nanoseconds)
    })
    .unwrap_or_default()
}

/// Sorts after every id that is at least this old, and before all others.
pub fn aged(age: std::time::Duration) -> String {
    let now = u128::from(Utc::now().timestamp_millis().unsigned_abs());
    let millis = u64::try_from((now + 1).saturating_sub(age.as_millis())).unwrap_or_default();
    uuid::Builder::from_unix_timestamp_millis(millis, &[0; 10])
        .into_uuid()
        .to_string()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_id_sorts_by_its_age() {
        let id = new_id();
        assert!(
            aged(Duration::MAX) < id
                && aged(Duration::from_secs(60)) < id
                && id < aged(Duration::ZERO)
        );
        assert!((Utc::now() - made_at(&id)).num_seconds().abs() < 60);
    }
}
