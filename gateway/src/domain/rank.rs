//! The order in which a connector's alerts are judged.

use sea_orm::{DeriveActiveEnum, EnumIter};
use sentinelsandbox_engine::Alert;

/// How soon an alert's verdict is needed. Within one rank, the oldest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "i32", db_type = "Integer")]
pub enum Rank {
    /// The WAF let the request through, or a person is waiting.
    First = 0,
    /// The log does not say what the WAF did.
    Second = 1,
    /// The WAF blocked the request.
    Last = 2,
}

impl Rank {
    pub fn of(alert: &Alert) -> Self {
        match alert.blocked {
            Some(false) => Self::First,
            None => Self::Second,
            Some(true) => Self::Last,
        }
    }
}
