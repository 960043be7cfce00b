//! How many files may wait for analysis.
//!
//! Files have a backlog of their own, so that they can never fill a connector's and have its alerts
//! refused.

use sentinelsandbox_engine::files::MOST_UPLOADS;

const MOST_WAITING: u64 = 1000;
/// The backlog at which files in alerts are passed over. An attacker decides how many of those
/// come, so they get only half of the room.
const MOST_WAITING_FROM_ALERTS: u64 = MOST_WAITING / 2;

/// Whether an uploaded file is accepted while this many wait.
pub fn takes_an_upload(waiting: u64) -> bool {
    waiting < MOST_WAITING
}

/// How many of one alert's files are accepted while this many wait.
pub fn room_for_an_alert(waiting: u64) -> usize {
    let room = MOST_WAITING_FROM_ALERTS.saturating_sub(waiting);
    MOST_UPLOADS.min(room as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_in_alerts_leave_room_for_uploads() {
        assert_eq!([0, 497, 500, 999].map(room_for_an_alert), [8, 3, 0, 0]);
        assert!(takes_an_upload(999));
        assert!(!takes_an_upload(1000));
    }
}
