//! Hands out connectors as the database has them, so that a change needs no restart.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::live::Connector;
use crate::store::{CONNECTOR_LEASE, Store};
use crate::support::error::UserError;
use crate::support::http_client::Proxy;

/// A short-lived cache of the connectors.
pub struct ConnectorRegistry {
    store: Store,
    proxy: Option<Proxy>,
    /// The connectors by name, each with the time just before it was read.
    known: Mutex<HashMap<String, (Arc<Connector>, Instant)>>,
}

impl ConnectorRegistry {
    /// An empty cache over this store.
    pub fn new(store: Store, proxy: Option<Proxy>) -> Self {
        Self {
            store,
            proxy,
            known: Mutex::default(),
        }
    }

    /// The connector of this name, as it was at most [`CONNECTOR_LEASE`] ago.
    pub async fn named(&self, name: &str) -> Result<Arc<Connector>> {
        if let Some((connector, read)) = self.known().get(name)
            && read.elapsed() < CONNECTOR_LEASE
        {
            return Ok(Arc::clone(connector));
        }
        let read = Instant::now();
        let stored = self
            .store
            .connector(name)
            .await?
            .ok_or(UserError::Missing("connector"))?;
        let mut known = self.known();
        let connector = match known.get(name) {
            // The same revision keeps its rate limiter, keys and connections.
            Some((cached, _))
                if cached.stored.id == stored.id && cached.stored.revision >= stored.revision =>
            {
                Arc::clone(cached)
            }
            _ => Arc::new(Connector::new(stored, self.proxy.clone())?),
        };
        known.insert(name.to_owned(), (Arc::clone(&connector), read));
        Ok(connector)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, (Arc<Connector>, Instant)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
