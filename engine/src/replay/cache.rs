//! Remembers verdicts, so that a scanner's repeats cost no replay.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hashlink::LruCache;
use hmac::{Hmac, KeyInit, Mac};
use sentinelsandbox_model::{Alert, Judgement, Versions, is_not_found};
use sentinelsandbox_protocol::replay::{Doubt, ReplayFinding};
use sha2::Sha256;
use uuid::Uuid;

/// What the table spends on an entry beside its text.
const ENTRY_OVERHEAD: usize = 128;

/// A digest of an alert under a secret of this process. The secret means that a key confirms no
/// guess at a password in the request, and that nobody can search for two alerts with one key.
type Key = [u8; 32];

/// The verdicts of one policy, mirrors included. It holds no raw request text.
pub struct Cache {
    /// A digest that has taken in the secret and the versions. Each key continues a copy of it.
    key_prefix: Hmac<Sha256>,
    most_bytes: usize,
    table: Mutex<Table>,
}

struct Table {
    /// Each judgement is kept as JSON, because the size of that is known.
    judgements: LruCache<Key, Box<[u8]>>,
    bytes: usize,
}

/// The place in a cache for one alert's verdict.
pub struct CacheEntry<'a> {
    cache: &'a Cache,
    key: Key,
}

impl Cache {
    /// An empty cache of at most this size. `None` if it would have no room.
    pub fn new(most_bytes: usize, versions: &Versions) -> Option<Self> {
        if most_bytes == 0 {
            return None;
        }
        let secret = [Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()].concat();
        let mut key_prefix = Hmac::<Sha256>::new_from_slice(&secret).ok()?;
        key_prefix.update(&serde_json::to_vec(versions).ok()?);
        let table = Table {
            judgements: LruCache::new_unbounded(),
            bytes: 0,
        };
        Some(Self {
            key_prefix,
            most_bytes,
            table: Mutex::new(table),
        })
    }

    /// An alert's entry. Its key covers all that a judgement is made from, and not the alert's id,
    /// time or source.
    pub fn entry(&self, alert: &Alert) -> Option<CacheEntry<'_>> {
        let mut digest = DigestWriter(self.key_prefix.clone());
        let grounds = (&alert.rule, &alert.request, is_not_found(alert.status));
        serde_json::to_writer(&mut digest, &grounds).ok()?;
        Some(CacheEntry {
            cache: self,
            key: digest.0.finalize().into_bytes().into(),
        })
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CacheEntry<'_> {
    /// The remembered verdict, if there is one.
    pub fn get(&self) -> Option<Judgement> {
        serde_json::from_slice(self.cache.table().judgements.get(&self.key)?).ok()
    }

    /// Remembers a verdict, and forgets the least recently used ones to make room.
    pub fn put(&self, judgement: &Judgement) {
        let Ok(json) = serde_json::to_vec(judgement) else {
            return;
        };
        let cost = |json: &[u8]| json.len() + ENTRY_OVERHEAD;
        let mut table = self.cache.table();
        table.bytes += cost(&json);
        if let Some(replaced) = table.judgements.insert(self.key, json.into()) {
            table.bytes -= cost(&replaced);
        }
        while table.bytes > self.cache.most_bytes
            && let Some((_, oldest)) = table.judgements.remove_lru()
        {
            table.bytes -= cost(&oldest);
        }
    }
}

/// Whether the same plan would find the same again, so that its verdict may be remembered: no fault
/// or shortage of time could have caused the finding.
pub fn is_repeatable(finding: &ReplayFinding) -> bool {
    match finding {
        ReplayFinding::Effect { .. } | ReplayFinding::NoEffect => true,
        ReplayFinding::Withheld { doubt, .. } => *doubt != Doubt::Undecided,
        ReplayFinding::ControlFailed { .. }
        | ReplayFinding::TimedOut
        | ReplayFinding::Crashed
        | ReplayFinding::Deferred(_) => false,
    }
}

/// Feeds what is written to a digest, so that an alert's JSON is never held whole.
struct DigestWriter(Hmac<Sha256>);

impl io::Write for DigestWriter {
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
        let isolation = Isolation::new("embedded", None);
        Judge {
            policy: &Policy::default(),
            isolation: &isolation,
        }
        .failed()
    }

    #[test]
    fn the_key_follows_the_rule_and_the_request_and_a_secret() {
        let [cache, other] = [(); 2].map(|()| Cache::new(1, &judgement().versions).unwrap());
        let key = |cache: &Cache, alert: Value| {
            cache.entry(&Alert::from_json(alert).unwrap()).unwrap().key
        };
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
        let not_found = json!({"id": "a", "status": 404, "request": alert()["request"]});
        assert!(known != key(&cache, not_found));
        assert!(known != key(&other, alert()));
    }

    #[test]
    fn it_stays_within_its_size_and_keeps_what_is_used() {
        let (judgement, most_bytes) = (judgement(), 10_000);
        let cache = Cache::new(most_bytes, &judgement.versions).unwrap();
        let entry = |number| CacheEntry {
            cache: &cache,
            key: [number; 32],
        };
        for number in 0..100 {
            entry(number).put(&judgement);
            assert_eq!(entry(0).get().as_ref(), Some(&judgement));
        }
        assert!(entry(1).get().is_none());
        assert!(
            cache
                .table()
                .judgements
                .iter()
                .map(|(_, text)| text.len())
                .sum::<usize>()
                <= most_bytes
        );
        assert!(Cache::new(0, &judgement.versions).is_none());
    }

    #[test]
    fn bodies_that_differ_only_in_stray_bytes_have_their_own_keys() {
        let cache = Cache::new(1, &judgement().versions).unwrap();
        let key = |body: &str| {
            let alert = Alert::from_json(json!({"id": "a", "request": {"body_base64": body}}));
            cache.entry(&alert.unwrap()).unwrap().key
        };
        assert_ne!(key("/w=="), key("/g=="));
    }

    #[test]
    fn only_a_finding_that_no_fault_could_cause_is_repeatable() {
        assert!(is_repeatable(&ReplayFinding::NoEffect));
        assert!(!is_repeatable(&ReplayFinding::TimedOut));
    }
}
