//! The policy that is in force, with the verdicts that it has given so far.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use super::cache::Cache;
use super::judge::Judge;
use crate::policy::Policy;
use crate::sandbox::Isolation;

/// A policy and its cache. They change together, so no verdict outlives the rules that gave it.
pub struct Rules {
    pub policy: Policy,
    /// `None` if verdicts are not to be remembered.
    pub cache: Option<Cache>,
}

impl Rules {
    fn new(policy: Policy, isolation: &Isolation, cache_bytes: usize) -> Self {
        let mut rules = Self {
            policy,
            cache: None,
        };
        rules.cache = Cache::new(cache_bytes, &rules.judge(isolation).versions());
        rules
    }

    /// A judge for this policy and this sandbox.
    pub fn judge<'a>(&'a self, isolation: &'a Isolation) -> Judge<'a> {
        Judge {
            policy: &self.policy,
            isolation,
        }
    }
}

/// An engine's rules, which can be replaced while alerts are being judged.
pub struct CurrentRules {
    rules: RwLock<Arc<Rules>>,
    cache_bytes: usize,
    /// Lookups in every cache that the engine has had.
    pub lookups: CacheLookups,
}

impl CurrentRules {
    pub fn new(policy: Policy, isolation: &Isolation, cache_bytes: usize) -> Self {
        Self {
            rules: RwLock::new(Arc::new(Rules::new(policy, isolation, cache_bytes))),
            cache_bytes,
            lookups: CacheLookups::default(),
        }
    }

    /// The rules as they are now. An alert keeps them until it has its verdict.
    pub fn get(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Puts another policy in force, with an empty cache.
    pub fn replace(&self, policy: Policy, isolation: &Isolation) {
        let rules = Arc::new(Rules::new(policy, isolation, self.cache_bytes));
        *self.rules.write().unwrap_or_else(PoisonError::into_inner) = rules;
    }
}

/// How often a verdict was looked for in the cache, by outcome.
#[derive(Default)]
pub struct CacheLookups {
    hits: AtomicU64,
    misses: AtomicU64,
}

impl CacheLookups {
    pub fn count(&self, is_hit: bool) {
        let counter = if is_hit { &self.hits } else { &self.misses };
        counter.fetch_add(1, Ordering::Relaxed);
    }

    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::Relaxed)
    }

    pub fn misses(&self) -> u64 {
        self.misses.load(Ordering::Relaxed)
    }
}
