//! The error for a sender that has not shown who it is.

/// Why a sender was turned away. The message is written for the sender.
#[derive(Debug, Clone, thiserror::Error)]
pub enum AuthError {
    #[error(
        "this address is not in the connector's `allowed_sources`; behind a proxy, set `trusted_proxies`"
    )]
    SourceNotAllowed,
    /// Its credentials are missing or wrong.
    #[error("{0}")]
    Unproven(String),
    /// Its credentials could not be checked, so it may try again.
    #[error("{0}")]
    Unavailable(String),
}

/// An [`AuthError::Unproven`] with this message.
pub fn unproven(reason: impl Into<String>) -> AuthError {
    AuthError::Unproven(reason.into())
}
