//! Tells the database's errors, and damaged rows, from all others.

use anyhow::{Result, anyhow};
use sea_orm::DbErr;

use crate::keys::MissingKey;
use crate::support::error::UserError;

/// The error for a row that cannot be read, whichever key is supplied.
#[derive(Debug, thiserror::Error)]
#[error("{0} is damaged in the database; see `sentinelsandbox database check`")]
pub struct Damaged(pub String);

/// Takes any failure to read a row for damage, except the lack of a key. `name` says which row.
pub fn name_damage<T>(read: Result<T>, name: impl FnOnce() -> String) -> Result<T> {
    read.map_err(|error| {
        if error.is::<MissingKey>() {
            error
        } else {
            Damaged(name()).into()
        }
    })
}

/// What was read, or `None` if its row is damaged.
pub fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is::<Damaged>() => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the database caused this error.
pub fn is_database_error(error: &anyhow::Error) -> bool {
    error.is::<DbErr>()
}

/// A copy of an error, for each of several callers. The database's and the user's are still known as such.
pub fn copy_of(error: &anyhow::Error) -> anyhow::Error {
    if let Some(mistake) = error.downcast_ref::<UserError>() {
        return mistake.clone().into();
    }
    match error.downcast_ref::<DbErr>() {
        Some(cause) => cause.clone().into(),
        None => anyhow!("{error:#}"),
    }
}
