//! Remembers verdicts, so that a scanner's repeats cost no replay.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hashlink::LruCache;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use uuid::Uuid;

use sentinelsandbox_model::{Alert, Judgement, Versions};

/// What the table spends on an entry beside its text.
const ENTRY_OVERHEAD: usize = 128;

/// A digest under a secret of this process, so that it confirms no guess at a password, and no collision can be sought.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

/// The verdicts of one policy, mirrors included. It holds no raw request text.
pub struct Cache {
    keyed: Hmac<Sha256>,
    most_bytes: usize,
    entries: Mutex<Entries>,
}

struct Entries {
    /// As JSON, whose size is known.
    judgements: LruCache<Key, Box<[u8]>>,
    bytes: usize,
}

impl Cache {
    /// `None` if it would have no room.
    pub fn new(most_bytes: usize, versions: &Versions) -> Option<Self> {
        let secret = [Uuid::new_v4(), Uuid::new_v4()]
            .map(Uuid::into_bytes)
            .concat();
        let keyed = Hmac::new_from_slice(&secret)
            .ok()?
            .chain_update(serde_json::to_vec(versions).ok()?);
        let entries = Mutex::new(Entries {
            judgements: LruCache::new_unbounded(),
            bytes: 0,
        });
        (most_bytes > 0).then_some(Self {
            keyed,
            most_bytes,
            entries,
        })
    }

    /// Covers all that a plan is made from, and not the alert's id, time or source.
    pub fn key(&self, alert: &Alert) -> Option<Key> {
        let mut digest = Digesting(self.keyed.clone());
        serde_json::to_writer(&mut digest, &(&alert.rule, &alert.request)).ok()?;
        Some(Key(digest.0.finalize().into_bytes().into()))
    }

    pub fn get(&self, key: &Key) -> Option<Judgement> {
        serde_json::from_slice(self.entries().judgements.get(key)?).ok()
    }

    pub fn put(&self, key: Key, judgement: &Judgement) {
        let Ok(text) = serde_json::to_vec(judgement) else {
            return;
        };
        let cost = |text: &[u8]| text.len() + ENTRY_OVERHEAD;
        let entries = &mut *self.entries();
        entries.bytes += cost(&text);
        entries.bytes -= entries
            .judgements
            .insert(key, text.into())
            .map_or(0, |replaced| cost(&replaced));
        while entries.bytes > self.most_bytes
            && let Some((_, oldest)) = entries.judgements.remove_lru()
        {
            entries.bytes -= cost(&oldest);
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Digesting(Hmac<Sha256>);

impl io::Write for Digesting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::replay::judge::Judge;
    use crate::{Isolation, Policy};

    fn judgement() -> Judgement {
        let isolation = Isolation {
            backend: "embedded",
            image: None,
            installed: Vec::new(),
        };
        Judge {
            policy: &Policy::default(),
            isolation: &isolation,
        }
        .failed()
    }

    #[test]
    fn the_key_follows_the_rule_and_the_request_and_a_secret() {
        let [cache, other] = [(); 2].map(|()| Cache::new(1, &judgement().versions).unwrap());
        let key =
            |cache: &Cache, alert: Value| cache.key(&Alert::from_json(alert).unwrap()).unwrap();
        let alert = || json!({"id": "a", "request": {"query": "q=1", "body": ""}});
        let known = key(&cache, alert());
        assert!(
            known
                == key(
                    &cache,
                    json!({"id": "b", "source_ip": "192.0.2.1", "request": alert()["request"]})
                )
        );
        assert!(known != key(&cache, json!({"id": "a", "request": {"query": "q=1"}})));
        assert!(
            known
                != key(
                    &cache,
                    json!({"id": "a", "rule": {"matched": "query"}, "request": alert()["request"]})
                )
        );
        assert!(known != key(&other, alert()));
    }

    #[test]
    fn it_stays_within_its_size_and_keeps_what_is_used() {
        let (judgement, most_bytes) = (judgement(), 10_000);
        let cache = Cache::new(most_bytes, &judgement.versions).unwrap();
        for number in 0..100 {
            cache.put(Key([number; 32]), &judgement);
            assert_eq!(cache.get(&Key([0; 32])).as_ref(), Some(&judgement));
        }
        assert!(cache.get(&Key([1; 32])).is_none());
        assert!(
            cache
                .entries()
                .judgements
                .iter()
                .map(|(_, text)| text.len())
                .sum::<usize>()
                <= most_bytes
        );
        assert!(Cache::new(0, &judgement.versions).is_none());
    }
}
