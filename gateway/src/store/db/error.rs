//! Tells the database's errors from all others.

use anyhow::anyhow;
use sea_orm::DbErr;

/// Whether the database caused this error.
pub fn is_database_error(error: &anyhow::Error) -> bool {
    error.is::<DbErr>()
}

/// A copy of an error, for each of several callers. A database's error is still known as one.
pub fn copy_of(error: &anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<DbErr>() {
        Some(cause) => cause.clone().into(),
        None => anyhow!("{error:#}"),
    }
}
