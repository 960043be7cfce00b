//! A verdict's way back to its SIEM.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::{DeriveActiveEnum, EnumIter};
use serde::Serialize;

use super::ids::JobId;

/// How long a failing delivery is tried again before it becomes a dead letter.
pub const RETRY_FOR: Duration = Duration::from_hours(72);

/// Whether a verdict has reached its SIEM. A dead one is not tried again until an admin resends it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    EnumIter,
    DeriveActiveEnum,
    serde::Serialize,
    serde::Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Delivered,
    Dead,
}

/// How the sending of one verdict stands.
#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryRecord {
    #[schema(value_type = String)]
    pub job_id: JobId,
    /// `default`, or a name in the connector's `destinations`.
    pub destination: String,
    pub state: DeliveryState,
    pub attempts: u32,
    pub next_attempt_at: Option<DateTime<Utc>>,
    pub delivered_at: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
}

/// Which verdicts go to a destination together.
#[derive(Clone, Copy, PartialEq)]
pub enum Batching {
    /// Up to this many that have not been tried. Any other goes alone, since it may be at fault.
    UpTo(usize),
    /// Those of one webhook wait for each other.
    ByWebhook,
    /// All that are due, but no sooner than this after the last.
    Digest(Duration),
}

/// How one try at a delivery ended.
pub enum DeliveryOutcome {
    Delivered,
    Retry { error: String, pause: Duration },
    Dead(String),
}
