//! The engine: a policy, its verdicts so far, and a pool of sandboxes.

use std::path::PathBuf;

use sentinelsandbox_model::Judgement;
use tokio::sync::OnceCell;

use super::batch::Batch;
use super::rules::CurrentRules;
use crate::policy::Policy;
use crate::sandbox::{
    FixtureTest, Isolation, Pool, Proof, SandboxError, SandboxSettings, prove, test_fixtures,
};

/// Takes alerts through policy and a sandbox to their verdicts.
///
/// Its backend is chosen at the start and never changes.
pub struct Engine {
    rules: CurrentRules,
    pub(crate) pool: Pool,
    /// The virtual machines, once one has been needed.
    machines: OnceCell<Pool>,
    settings: SandboxSettings,
}

/// Numbers for monitoring an engine. All but `sandboxes_waiting` are counts since it started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Sandboxes that have started and wait for work now.
    pub sandboxes_waiting: u64,
    /// Sandboxes that started.
    pub sandboxes_started: u64,
    /// Sandboxes that did not start, or that died or fell silent.
    pub sandboxes_failed: u64,
    /// Alerts whose verdict was in the cache.
    pub cache_hits: u64,
    /// Alerts whose verdict was looked for in the cache, and was not there.
    pub cache_misses: u64,
}

impl Engine {
    /// Chooses the backend, and proves it by starting one sandbox.
    ///
    /// `runner` is an executable whose `main` begins with [`serve_if_runner`](crate::serve_if_runner).
    pub async fn start(
        policy: Policy,
        settings: &SandboxSettings,
        runner: PathBuf,
    ) -> Result<Self, SandboxError> {
        let pool = Pool::start(settings, runner).await?;
        let cache_bytes = settings.cache_mb.saturating_mul(1 << 20);
        let rules = CurrentRules::new(policy, pool.isolation(), cache_bytes);
        Ok(Self {
            rules,
            pool,
            machines: OnceCell::new(),
            settings: settings.clone(),
        })
    }

    /// The virtual machines. Their image is looked for until it has been found.
    pub(crate) async fn machines(&self) -> Result<&Pool, SandboxError> {
        let backend = self.pool.backend();
        if !backend.capabilities().offers_own_kernel {
            let lack = format!("the {} backend has no virtual machine", backend.name());
            return Err(SandboxError::Unsupported(lack));
        }
        let find = || Pool::of_machines(&self.settings);
        self.machines.get_or_try_init(find).await
    }

    /// What confines this engine's replays, and which interpreters they can use.
    pub fn isolation(&self) -> &Isolation {
        self.pool.isolation()
    }

    /// Replaces the policy for every alert judged from now on, and empties the cache.
    pub fn set_policy(&self, policy: Policy) {
        self.rules.replace(policy, self.isolation());
    }

    /// Starts a run of alerts, each of which gets a fresh process.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(&self.rules, &self.pool)
    }

    /// Fails while the backend cannot start sandboxes.
    pub async fn check(&self) -> Result<(), SandboxError> {
        self.pool.check().await
    }

    /// Has a sandbox attempt all that it must not be able to do, and returns the proofs that this
    /// backend can make. It aims only at listeners of its own.
    pub async fn prove(&self) -> Result<Vec<Proof>, SandboxError> {
        let mut proofs = self.prove_all().await?;
        proofs.retain(|proof| proof.unprovable.is_none());
        Ok(proofs)
    }

    /// Does what [`prove`](Self::prove) does, and also returns the proofs that this backend cannot
    /// make, each with its [reason](Proof::unprovable). The list is the same for every backend.
    pub async fn prove_all(&self) -> Result<Vec<Proof>, SandboxError> {
        prove(&self.pool).await
    }

    /// Does what [`prove_all`](Self::prove_all) does inside a virtual machine, and says what kind of
    /// machine that was.
    pub async fn prove_virtual_machine(&self) -> Result<(&Isolation, Vec<Proof>), SandboxError> {
        let machines = self.machines().await?;
        Ok((machines.isolation(), prove(machines).await?))
    }

    /// Tests each class on each installed interpreter that the sandboxes have, which takes some
    /// seconds. The linked interpreters are tested whenever a sandbox starts.
    pub async fn test_fixtures(&self) -> Result<Vec<FixtureTest>, SandboxError> {
        test_fixtures(&self.pool).await
    }

    /// Removes this installation's abandoned containers and counts them, and replaces waiting
    /// sandboxes that have died or grown old. Call it about once a minute.
    pub async fn sweep(&self) -> Result<usize, SandboxError> {
        self.pool.remove_abandoned().await
    }

    /// The engine's numbers as they are now.
    pub fn statistics(&self) -> Statistics {
        let sandboxes = self.pool.counts();
        Statistics {
            sandboxes_waiting: sandboxes.waiting,
            sandboxes_started: sandboxes.started,
            sandboxes_failed: sandboxes.failed,
            cache_hits: self.rules.lookups.hits(),
            cache_misses: self.rules.lookups.misses(),
        }
    }

    /// The verdict for an alert that has outlasted every try at judging it.
    pub fn give_up(&self) -> Judgement {
        self.rules.get().judge(self.isolation()).failed()
    }

    /// Removes every sandbox. Drop all batches first.
    pub async fn stop(&self) {
        self.pool.stop().await;
        if let Some(machines) = self.machines.get() {
            machines.stop().await;
        }
    }
}
