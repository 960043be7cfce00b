//! Decides whether a connector takes a request: by its address, its credentials and its rate.

use std::net::IpAddr;

use anyhow::{Result, bail};
use governor::clock::Clock;

use super::error::AuthError;
use super::sender::{Authenticated, Credentials};
use crate::connector::Connector;
use crate::support::error::UserError;
use crate::support::values::Network;

/// Refuses an address that the connector does not allow. This comes before all other checks.
pub fn check_source(connector: &Connector, source: Option<IpAddr>) -> Result<(), AuthError> {
    let allowed = &connector.stored.settings.allowed_sources;
    if allowed.is_empty() {
        return Ok(());
    }
    match source {
        Some(source) if Network::any_contains(allowed, source) => Ok(()),
        _ => Err(AuthError::SourceNotAllowed),
    }
}

/// Authenticates a sender's body, and counts it against the connector's rate.
pub fn admit(
    connector: &Connector,
    credentials: Credentials,
    body: Vec<u8>,
) -> Result<Authenticated> {
    let webhook = credentials.authenticate(connector, body)?;
    // Only an authentic request is counted, so that strangers cannot use up the quota.
    if let Some(limiter) = &connector.limiter
        && let Err(not_until) = limiter.check()
    {
        bail!(UserError::RateLimited {
            per_second: connector.stored.settings.rate_limit,
            retry_after: not_until.wait_time_from(limiter.clock().now())
        });
    }
    Ok(webhook)
}
