//! The error that every destination gives.

use std::time::Duration;

/// Why a delivery did not succeed. It is in our own words, because a reply may hold any text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DeliveryError {
    /// A later try may succeed.
    #[error("{reason}")]
    Retry {
        /// What went wrong.
        reason: String,
        /// How long the service asked us to wait, if it did.
        after: Option<Duration>,
    },
    /// Trying again cannot help until an admin changes something.
    #[error("{0}")]
    Permanent(String),
}

impl DeliveryError {
    /// An error that is worth another try, at a time of the caller's choosing.
    pub fn retry(reason: impl Into<String>) -> Self {
        Self::Retry {
            reason: reason.into(),
            after: None,
        }
    }

    /// An error that an admin must put right.
    pub(crate) fn permanent(reason: impl Into<String>) -> Self {
        Self::Permanent(reason.into())
    }
}

impl From<http::Error> for DeliveryError {
    fn from(_: http::Error) -> Self {
        Self::permanent("a setting holds a character that cannot go in a URL or header")
    }
}
