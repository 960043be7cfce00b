//! Hands out connectors as the database has them, so that a change needs no restart.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use url::Url;

use crate::connector::Connector;
use crate::store::{CONNECTOR_LEASE, Store};
use crate::support::error::UserError;

pub struct Registry {
    store: Store,
    proxy: Option<Url>,
    /// By name, each with the moment before it was read.
    known: Mutex<HashMap<String, (Arc<Connector>, Instant)>>,
}

impl Registry {
    pub fn new(store: Store, proxy: Option<Url>) -> Self {
        Self {
            store,
            proxy,
            known: Mutex::default(),
        }
    }

    pub async fn named(&self, name: &str) -> Result<Arc<Connector>> {
        if let Some((connector, _)) = self
            .known()
            .get(name)
            .filter(|(_, read)| read.elapsed() < CONNECTOR_LEASE)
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
        // The same revision keeps its rate limiter, keys and connections.
        let same = known.get(name).filter(|(same, _)| {
            same.stored.id == stored.id && same.stored.revision >= stored.revision
        });
        let connector = match same {
            Some((connector, _)) => Arc::clone(connector),
            None => Arc::new(Connector::new(stored, self.proxy.clone())?),
        };
        known.insert(name.to_owned(), (Arc::clone(&connector), read));
        Ok(connector)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, (Arc<Connector>, Instant)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
