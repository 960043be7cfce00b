//! Ids are UUIDs of version 7. They sort by the time that they were made, and say what it was.

use chrono::{DateTime, Utc};
use uuid::Uuid;

/// A new id, which sorts after every earlier one.
pub fn new_id<Id: From<String>>() -> Id {
    Uuid::now_v7().to_string().into()
}

/// When an id was made. Text that is no such id gives the start of 1970.
pub fn made_at(id: &impl AsRef<str>) -> DateTime<Utc> {
    let timestamp = Uuid::try_parse(id.as_ref())
        .ok()
        .and_then(|id| id.get_timestamp());
    let Some(timestamp) = timestamp else {
        return DateTime::UNIX_EPOCH;
    };
    let (seconds, nanoseconds) = timestamp.to_unix();
    let seconds = i64::try_from(seconds).unwrap_or(i64::MAX);
    DateTime::from_timestamp(seconds, nanoseconds).unwrap_or_default()
}

/// A bound for comparing ids by age. Every id that is at least this old sorts before it, and every
/// younger one after it.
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
        let id: String = new_id();
        assert!(
            aged(Duration::MAX) < id
                && aged(Duration::from_secs(60)) < id
                && id < aged(Duration::ZERO)
        );
        assert!((Utc::now() - made_at(&id)).num_seconds().abs() < 60);
    }
}
