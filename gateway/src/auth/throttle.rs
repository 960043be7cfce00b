//! Limits guesses at passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use ipnet::IpNet;

use crate::audit::Actor;
use crate::keys::Identity;
use crate::store::{Change, Store, ThrottleCount};
use crate::support::error::UserError;
use crate::support::name::Name;

/// How long wrong passwords are remembered after the last one.
const REMEMBERED_FOR: Duration = Duration::from_mins(15);
const TRIES_AT_NAME_FROM_ADDRESS: i32 = 5;
const TRIES_FROM_ADDRESS: i32 = 30;
/// This limit is high, so that locking someone out takes many addresses.
const TRIES_AT_NAME: i32 = 100;

/// The ids of the three counters that one try at a password is charged to.
pub struct Throttle {
    name_from_address: String,
    address: String,
    name: String,
}

impl Throttle {
    /// The counters for a try at this name. They depend on its password's hash, so a new password
    /// starts the name's counters afresh.
    pub fn new(
        identity: &Identity,
        name: &str,
        password_hash: Option<&str>,
        source: Option<IpAddr>,
    ) -> Self {
        let name = Name::like(name).as_str().to_lowercase();
        let name = format!("{name} {}", password_hash.unwrap_or_default());
        let address = source.and_then(network_of).unwrap_or_default();
        Self {
            name_from_address: identity
                .fingerprint("a try", &[name.as_bytes(), address.as_bytes()]),
            address: identity.fingerprint("an address", &[address.as_bytes()]),
            name: identity.fingerprint("a name", &[name.as_bytes()]),
        }
    }

    /// Counts the try, or refuses it if a counter is at its limit.
    ///
    /// This comes before the password is checked, so that many tries at once get no more than their
    /// share.
    pub async fn charge(&self, store: &Store) -> Result<()> {
        let ids = self.limits().map(|(id, _)| id);
        // The first look takes no lock, so someone who is throttled already holds nobody up.
        self.raised(&store.throttle_counts(&ids).await?)?;
        let change = store.change().await?;
        let raised = self.raised(&change.throttle_counts(&ids).await?)?;
        change.set_throttles(raised, REMEMBERED_FOR).await?;
        change.commit(&Actor::Stranger, []).await
    }

    /// Resets the name's counters after a right password.
    ///
    /// The address is forgiven only this one try, or a good account would let it guess at all the
    /// others.
    pub async fn forgive(&self, change: &Change<'_>) -> Result<()> {
        change
            .clear_throttles(&[&self.name_from_address, &self.name])
            .await?;
        change.lower_throttle(&self.address).await
    }

    fn limits(&self) -> [(&str, i32); 3] {
        [
            (&self.name_from_address, TRIES_AT_NAME_FROM_ADDRESS),
            (&self.address, TRIES_FROM_ADDRESS),
            (&self.name, TRIES_AT_NAME),
        ]
    }

    /// Each counter with one more try on it.
    fn raised(
        &self,
        counts: &HashMap<String, ThrottleCount>,
    ) -> Result<Vec<(String, i32)>, UserError> {
        let mut raised = Vec::new();
        for (id, limit) in self.limits() {
            let attempts = match counts.get(id) {
                Some(count) if count.attempts >= limit => {
                    return Err(UserError::Throttled(count.time_left));
                }
                Some(count) => count.attempts,
                None => 0,
            };
            raised.push((id.to_owned(), attempts + 1));
        }
        Ok(raised)
    }
}

/// The network that counts as one address. One IPv6 host has a whole /64.
fn network_of(source: IpAddr) -> Option<String> {
    let address = source.to_canonical();
    let prefix = if address.is_ipv4() { 32 } else { 64 };
    Some(IpNet::new(address, prefix).ok()?.trunc().to_string())
}
