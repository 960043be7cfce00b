//! Counts that say how things are going.

use chrono::{DateTime, Utc};
use sentinelsandbox_engine::Verdict;
use serde::Serialize;
use utoipa::ToSchema;

/// Jobs by what their verdicts mean. A file with findings counts as reproduced, and one with none
/// as cleared.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Counts {
    pub reproduced: i64,
    pub cleared: i64,
    /// The verdicts that leave an alert or a file to an analyst.
    pub undecided: i64,
}

impl Counts {
    /// The number of jobs that were counted.
    pub fn total(&self) -> i64 {
        self.reproduced + self.cleared + self.undecided
    }

    /// Counts some jobs that have this verdict. A code that this release does not know is
    /// undecided.
    pub fn add(&mut self, code: &str, jobs: i64) {
        let verdict = Verdict::from_code(code);
        if verdict.is_some_and(Verdict::is_confirmed) {
            self.reproduced += jobs;
        } else if verdict.is_some_and(Verdict::is_cleared) {
            self.cleared += jobs;
        } else {
            self.undecided += jobs;
        }
    }
}

/// The state of one connector's queue and outbox.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Health {
    pub last_alert_at: Option<DateTime<Utc>>,
    /// Alerts that are not judged yet.
    pub backlog: i64,
    pub oldest_waiting_since: Option<DateTime<Utc>>,
    pub pending_deliveries: i64,
    pub dead_letters: i64,
    pub last_refusal_at: Option<DateTime<Utc>>,
    pub last_skipped_at: Option<DateTime<Utc>>,
}

/// The code of a [`RefusalCount`] that counts skipped records, and not whole webhooks.
pub const SKIPPED_CODE: &str = "skipped_record";

/// Webhooks that a connector turned away for one reason.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Refused)]
pub struct RefusalCount {
    pub code: String,
    /// What the last of them was told, and where it came from.
    pub message: String,
    pub source: Option<String>,
    pub requests: i64,
    pub last_at: DateTime<Utc>,
}
