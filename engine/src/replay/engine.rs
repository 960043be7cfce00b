//! A policy, its verdicts so far, and a pool of sandboxes.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use super::batch::Batch;
use super::cache::Cache;
use super::judge::Judge;
use crate::policy::Policy;
use crate::sandbox::{Host, Isolation, Pool, Proof, SandboxError, SandboxSettings, prove};
use sentinelsandbox_model::Judgement;

/// Takes alerts through policy and a sandbox to their verdicts. Its backend is chosen at the start and never changes.
pub struct Engine {
    rules: RwLock<Arc<Rules>>,
    pub(crate) pool: Pool,
    cache_bytes: usize,
    cache_hits: AtomicU64,
    cache_misses: AtomicU64,
}

/// A policy and its cache change together, so no verdict outlives the rules that gave it.
pub(crate) struct Rules {
    pub policy: Policy,
    pub cache: Option<Cache>,
}

/// Counts since the engine started, but for the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Sandboxes that have started and wait for work now.
    pub sandboxes_waiting: u64,
    pub sandboxes_started: u64,
    /// Sandboxes that did not start, or that died or fell silent.
    pub sandboxes_failed: u64,
    pub cache_hits: u64,
    pub cache_misses: u64,
}

impl Engine {
    /// `runner` is an executable whose `main` begins with [`serve_if_runner`](crate::serve_if_runner).
    pub async fn start(
        policy: Policy,
        settings: &SandboxSettings,
        runner: PathBuf,
    ) -> Result<Self, SandboxError> {
        let pool = Pool::start(settings, runner).await?;
        let cache_bytes = settings.cache_mb.saturating_mul(1 << 20);
        let rules = RwLock::new(Rules::new(policy, pool.isolation(), cache_bytes));
        Ok(Self {
            rules,
            pool,
            cache_bytes,
            cache_hits: AtomicU64::new(0),
            cache_misses: AtomicU64::new(0),
        })
    }

    pub fn isolation(&self) -> &Isolation {
        self.pool.isolation()
    }

    /// Applies to every alert judged from now on, and empties the cache.
    pub fn set_policy(&self, policy: Policy) {
        let rules = Rules::new(policy, self.isolation(), self.cache_bytes);
        *self.rules.write().unwrap_or_else(PoisonError::into_inner) = rules;
    }

    /// Starts a run of alerts that may share a sandbox, each in a fresh process.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    /// Fails while the backend cannot start sandboxes.
    pub async fn check(&self) -> Result<(), SandboxError> {
        self.pool.check().await
    }

    /// Has a sandbox attempt all that it must not be able to do. It aims only at loopback listeners of its own.
    pub async fn prove(&self) -> Result<Vec<Proof>, SandboxError> {
        prove(&self.pool).await
    }

    /// Removes this installation's abandoned containers and counts them, and replaces waiting sandboxes that have
    /// died or grown old. Call it about once a minute.
    pub async fn sweep(&self) -> Result<usize, SandboxError> {
        self.pool.sweep().await
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            cache_hits: self.cache_hits.load(Ordering::Relaxed),
            cache_misses: self.cache_misses.load(Ordering::Relaxed),
            ..self.pool.statistics()
        }
    }

    /// The verdict for an alert that has outlasted every try at judging it.
    pub fn give_up(&self) -> Judgement {
        Judge {
            policy: &self.rules().policy,
            isolation: self.isolation(),
        }
        .failed()
    }

    /// Removes every sandbox. Drop all batches first.
    pub async fn stop(&self) {
        self.pool.stop().await;
    }

    pub(crate) fn host(&self) -> Host<'_> {
        self.pool.host()
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn count_lookup(&self, is_hit: bool) {
        if is_hit {
            &self.cache_hits
        } else {
            &self.cache_misses
        }
        .fetch_add(1, Ordering::Relaxed);
    }
}

impl Rules {
    fn new(policy: Policy, isolation: &Isolation, cache_bytes: usize) -> Arc<Self> {
        let cache = Cache::new(
            cache_bytes,
            &Judge {
                policy: &policy,
                isolation,
            }
            .versions(),
        );
        Arc::new(Self { policy, cache })
    }
}
