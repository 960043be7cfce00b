//! Remembers verdicts and reports, so that a scanner's repeats cost no replay.

use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use hashlink::LruCache;
use sentinelsandbox_model::{Alert, Judgement, Versions, is_not_found};
use sentinelsandbox_protocol::replay::{Doubt, Input, Plan, ReplayFinding, Report};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::digest::{Key, KeyedDigest};
use super::inert::InertInputs;

/// What the table spends on an entry beside its text.
const ENTRY_OVERHEAD: usize = 128;
const NONCE_BYTES: usize = 12;

/// What has been found under one policy, mirrors included.
///
/// A report quotes its input. So each entry is encrypted with a key that is made from what it is
/// about, and can be read only while the same request is in hand again.
pub struct Cache {
    /// A digest that has taken in the versions. Each key continues a copy of it.
    digest: KeyedDigest,
    most_bytes: usize,
    table: Mutex<Table>,
    pub inert_inputs: InertInputs,
}

struct Table {
    entries: LruCache<Key, Box<[u8]>>,
    bytes: usize,
}

/// The place in a cache for one verdict or report.
pub struct CacheEntry<'a, Value> {
    cache: &'a Cache,
    key: Key,
    cipher: ChaCha20Poly1305,
    value: PhantomData<Value>,
}

impl Cache {
    /// An empty cache of at most this size. `None` if it would have no room.
    pub fn new(most_bytes: usize, versions: &Versions) -> Option<Self> {
        let table = Table {
            entries: LruCache::new_unbounded(),
            bytes: 0,
        };
        (most_bytes > 0).then(|| Self {
            digest: KeyedDigest::new().with(versions),
            most_bytes,
            table: Mutex::new(table),
            inert_inputs: InertInputs::new(KeyedDigest::new()),
        })
    }

    /// An alert's entry. Its key covers all that a judgement is made from, and not the alert's id,
    /// time or source.
    pub fn entry(&self, alert: &Alert) -> CacheEntry<'_, Judgement> {
        self.entry_for(&(
            "alert",
            &alert.rule,
            &alert.request,
            is_not_found(alert.status),
        ))
    }

    /// A plan's entry. Its key leaves out the deadline, since no report that met one is remembered.
    pub fn report_entry(&self, plan: &Plan<&Input>) -> CacheEntry<'_, Report> {
        self.entry_for(&(
            "plan",
            &plan.turns,
            &plan.inputs,
            &plan.host,
            plan.example_input,
        ))
    }

    fn entry_for<Value>(&self, grounds: &impl Serialize) -> CacheEntry<'_, Value> {
        let digest = self.digest.with(grounds);
        CacheEntry {
            cache: self,
            cipher: ChaCha20Poly1305::new(&digest.with(&["cipher"]).key().into()),
            key: digest.key(),
            value: PhantomData,
        }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Value: Serialize + DeserializeOwned> CacheEntry<'_, Value> {
    /// What is remembered, if anything is.
    pub fn get(&self) -> Option<Value> {
        let sealed = self.cache.table().entries.get(&self.key)?.clone();
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let json = self.cipher.decrypt(nonce.into(), ciphertext).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Remembers a value, and forgets the least recently used ones to make room.
    pub fn put(&self, value: &Value) {
        let Some(sealed) = self.sealed(value) else {
            return;
        };
        let cost = |sealed: &[u8]| sealed.len() + ENTRY_OVERHEAD;
        let mut table = self.cache.table();
        table.bytes += cost(&sealed);
        if let Some(replaced) = table.entries.insert(self.key, sealed.into()) {
            table.bytes -= cost(&replaced);
        }
        while table.bytes > self.cache.most_bytes
            && let Some((_, oldest)) = table.entries.remove_lru()
        {
            table.bytes -= cost(&oldest);
        }
    }

    fn sealed(&self, value: &Value) -> Option<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let json = serde_json::to_vec(value).ok()?;
        let ciphertext = self.cipher.encrypt(&nonce.into(), json.as_slice()).ok()?;
        Some([&nonce[..], &ciphertext].concat())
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
        let key = |cache: &Cache, alert: Value| cache.entry(&Alert::from_json(alert).unwrap()).key;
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
        let entry = |number: u8| cache.entry_for::<Judgement>(&[number]);
        for number in 0..100 {
            entry(number).put(&judgement);
            assert_eq!(entry(0).get().as_ref(), Some(&judgement));
        }
        assert!(entry(1).get().is_none());
        assert!(
            cache
                .table()
                .entries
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
            cache.entry(&alert.unwrap()).key
        };
        assert_ne!(key("/w=="), key("/g=="));
    }

    #[test]
    fn only_a_finding_that_no_fault_could_cause_is_repeatable() {
        assert!(is_repeatable(&ReplayFinding::NoEffect));
        assert!(!is_repeatable(&ReplayFinding::TimedOut));
    }
}
