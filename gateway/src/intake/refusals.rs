//! Gathers refused webhooks in memory, so that a stranger's flood costs the database one write a second.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use sentinelsandbox_engine::neutralise;

use crate::store::{Refused, Store};

const MOST_REASONS: usize = 200;

#[derive(Default)]
pub struct Refusals(Mutex<BTreeMap<(String, String), Refused>>);

impl Refusals {
    pub fn note(&self, connector_id: &str, code: &str, message: &str, source: Option<IpAddr>) {
        // Messages that differ only in a line number or a count are one reason.
        let key = (
            connector_id.to_owned(),
            message
                .chars()
                .filter(|c| !c.is_ascii_digit())
                .take(80)
                .collect(),
        );
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() < MOST_REASONS || all.contains_key(&key) {
            let refused = Refused {
                code: code.to_owned(),
                message: neutralise(message),
                source: source.map(|source| source.to_canonical().to_string()),
                requests: all.get(&key).map_or(0, |earlier| earlier.requests) + 1,
                last_at: chrono::Utc::now(),
            };
            all.insert(key, refused);
        }
    }

    pub async fn flush(&self, store: &Store) -> Result<()> {
        let all = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if all.is_empty() {
            Ok(())
        } else {
            store.count_refusals(all).await
        }
    }
}
