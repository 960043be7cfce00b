//! Gathers refused webhooks in memory, so that a stranger's flood costs the database one write a
//! second.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use sentinelsandbox_engine::neutralise;

use crate::domain::{ConnectorId, RefusalCount};
use crate::store::Store;

const MOST_REASONS: usize = 200;

/// The refusals that have not been stored yet, by connector and reason.
#[derive(Default)]
pub struct RefusalCounter(Mutex<BTreeMap<(ConnectorId, String), RefusalCount>>);

impl RefusalCounter {
    /// Counts some refused requests, or skipped records.
    pub fn note(
        &self,
        connector_id: &ConnectorId,
        code: &str,
        message: &str,
        source: Option<IpAddr>,
        count: usize,
    ) {
        // Messages that differ only in a line number or a count are one reason.
        let reason = message.chars().filter(|c| !c.is_ascii_digit()).take(80);
        let key = (connector_id.clone(), reason.collect());
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() < MOST_REASONS || all.contains_key(&key) {
            let refused = RefusalCount {
                code: code.to_owned(),
                message: neutralise(message),
                source: source.map(|source| source.to_canonical().to_string()),
                requests: all.get(&key).map_or(0, |earlier| earlier.requests) + count as i64,
                last_at: chrono::Utc::now(),
            };
            all.insert(key, refused);
        }
    }

    /// Stores what has been counted.
    pub async fn flush(&self, store: &Store) -> Result<()> {
        let all = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if all.is_empty() {
            Ok(())
        } else {
            store.count_refusals(all).await
        }
    }
}
