//! An engine's sandboxes. Those for alerts are started ahead of need.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use sentinelsandbox_protocol::replay::Taint;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::backend::Backend;
use super::backends;
use super::channel::Channel;
use super::error::SandboxError;
use super::isolation::Isolation;
use super::runner::Sandbox;
use super::settings::SandboxSettings;
use super::spec::{EntryPoint, RunnerTask, SandboxSpec};

/// A runner that is being started in the background.
type Starting = JoinHandle<Result<Sandbox, SandboxError>>;

/// A backend, and the runners that it has ready.
pub struct Pool {
    launcher: Arc<Launcher>,
    isolation: Isolation,
    stock: Mutex<Stock>,
    memory_mb: u32,
    /// How many unused runners the stock is kept at.
    warm: usize,
    alerts_per_container: usize,
}

/// The runners that nobody holds.
#[derive(Default)]
struct Stock {
    /// Those that have replayed alerts, and are still clean.
    returned: VecDeque<Sandbox>,
    /// Those that have had no alert yet.
    ready: VecDeque<Sandbox>,
    starting: VecDeque<Starting>,
}

/// How a pool's runners have fared.
pub struct PoolCounts {
    /// Those that are ready now.
    pub waiting: u64,
    pub started: u64,
    /// Those that did not start, or that died or fell silent.
    pub failed: u64,
}

impl Pool {
    /// Chooses the backend, and starts one sandbox to see that it works.
    pub async fn start(settings: &SandboxSettings, runner: PathBuf) -> Result<Self, SandboxError> {
        let backend = backends::choose(settings, runner).await?;
        // With no container, no alert can use a runner up.
        let warm = if backend.capabilities().has_container {
            settings.warm
        } else {
            0
        };
        let mut pool = Self {
            warm,
            ..Self::empty(backend, settings)
        };
        match pool.take_unused().await {
            Ok(first) => {
                pool.isolation.set_installed(&first.installed);
                pool.stock().ready.push_front(first);
                Ok(pool)
            }
            Err(error) => {
                pool.stop().await;
                Err(error)
            }
        }
    }

    /// A pool of virtual machines. It starts none ahead of need.
    pub async fn of_machines(settings: &SandboxSettings) -> Result<Self, SandboxError> {
        Ok(Self::empty(backends::machines(settings).await?, settings))
    }

    fn empty(backend: Box<dyn Backend>, settings: &SandboxSettings) -> Self {
        Self {
            isolation: Isolation::new(backend.name(), backend.product_image().map(str::to_owned)),
            launcher: Arc::new(Launcher::new(backend)),
            stock: Mutex::default(),
            memory_mb: settings.memory_mb,
            warm: 0,
            alerts_per_container: settings.alerts_per_container,
        }
    }

    pub fn isolation(&self) -> &Isolation {
        &self.isolation
    }

    pub fn backend(&self) -> &dyn Backend {
        self.launcher.backend.as_ref()
    }

    /// The sandbox that runners get. It is the same for the proofs as for alerts.
    pub fn runner_spec(&self, task: RunnerTask) -> SandboxSpec {
        SandboxSpec::hardened(EntryPoint::Runner(task), self.memory_mb)
    }

    /// Starts any sandbox. [`stop`](Self::stop) waits for its removal, once it has been dropped.
    pub async fn launch(&self, spec: &SandboxSpec) -> Result<Channel, SandboxError> {
        self.launcher.launch(spec).await
    }

    /// Takes a clean runner for alerts.
    pub async fn take(&self) -> Result<Sandbox, SandboxError> {
        let returned = self.stock().returned.pop_front();
        match returned {
            Some(sandbox) => Ok(sandbox),
            None => self.take_unused().await,
        }
    }

    /// Takes a runner that has had no alert, and starts another in its place. Alerts that taint their
    /// sandboxes get only these, so they never leave the others without one.
    pub async fn take_unused(&self) -> Result<Sandbox, SandboxError> {
        let starting = {
            let mut stock = self.stock();
            if let Some(ready) = stock.ready.pop_front() {
                self.refill(&mut stock);
                return Ok(ready);
            }
            let starting = match stock.starting.pop_front() {
                Some(starting) => starting,
                None => self.spawn_runner(RunnerTask::Plans),
            };
            self.refill(&mut stock);
            starting
        };
        wait_for(starting).await
    }

    /// Starts a runner for work other than alerts.
    pub async fn take_for(&self, task: RunnerTask) -> Result<Sandbox, SandboxError> {
        wait_for(self.spawn_runner(task)).await
    }

    /// Whether a sandbox may have another alert.
    pub fn may_reuse(&self, sandbox: &Sandbox) -> bool {
        let has_container = self.backend().capabilities().has_container;
        let is_full = has_container && sandbox.replays >= self.alerts_per_container;
        !is_full && sandbox.taint < Taint::Unusable && !sandbox.is_old()
    }

    /// Keeps a clean sandbox for the next alert.
    pub fn hand_back(&self, sandbox: Sandbox) {
        self.stock().returned.push_front(sandbox);
    }

    /// Counts a runner that has died or fallen silent.
    pub fn count_failure(&self) {
        self.launcher.failed.fetch_add(1, Ordering::Relaxed);
    }

    pub fn counts(&self) -> PoolCounts {
        // This comes first, because it counts the runners that have died while they waited.
        let stock = self.stock();
        PoolCounts {
            waiting: (stock.returned.len() + stock.ready.len()) as u64,
            started: self.launcher.started.load(Ordering::Relaxed),
            failed: self.launcher.failed.load(Ordering::Relaxed),
        }
    }

    /// Fails while the backend is down. The stock is then dropped, since it went down too.
    pub async fn check(&self) -> Result<(), SandboxError> {
        let outcome = self.backend().check().await;
        if outcome.is_err() {
            *self.stock() = Stock::default();
        }
        outcome
    }

    /// Removes the sandboxes that dead workers have left and counts them, and refills the stock.
    pub async fn remove_abandoned(&self) -> Result<usize, SandboxError> {
        let removed = self.backend().remove_abandoned().await?;
        self.refill(&mut self.stock());
        Ok(removed)
    }

    /// Removes the stock, and waits until every dropped sandbox is gone.
    pub async fn stop(&self) {
        self.launcher.tasks.close();
        let stock = std::mem::take(&mut *self.stock());
        drop((stock.returned, stock.ready));
        for starting in stock.starting {
            drop(starting.await);
        }
        self.launcher.tasks.wait().await;
    }

    fn refill(&self, stock: &mut Stock) {
        if self.launcher.tasks.is_closed() {
            return;
        }
        while stock.ready.len() + stock.starting.len() < self.warm {
            let starting = self.spawn_runner(RunnerTask::Plans);
            stock.starting.push_back(starting);
        }
    }

    fn spawn_runner(&self, task: RunnerTask) -> Starting {
        let launcher = Arc::clone(&self.launcher);
        let spec = self.runner_spec(task);
        let start = async move { launcher.start_runner(&spec).await };
        self.launcher.tasks.spawn(start)
    }

    /// The stock as it is now: without runners that failed to start, have died, or are too old.
    fn stock(&self) -> MutexGuard<'_, Stock> {
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        let Stock {
            returned,
            ready,
            starting,
        } = &mut *stock;
        starting.retain_mut(|starting| {
            let Some(outcome) = starting.now_or_never() else {
                return true;
            };
            if let Ok(Ok(sandbox)) = outcome {
                ready.push_back(sandbox);
            }
            false
        });
        let is_fit = |sandbox: &mut Sandbox| {
            if sandbox.has_died() {
                self.count_failure();
                return false;
            }
            !sandbox.is_old()
        };
        returned.retain_mut(is_fit);
        ready.retain_mut(is_fit);
        stock
    }
}

async fn wait_for(starting: Starting) -> Result<Sandbox, SandboxError> {
    match starting.await {
        Ok(outcome) => outcome,
        Err(panic) => Err(SandboxError::Runner(panic.to_string())),
    }
}

/// The part of a pool that its background tasks share.
struct Launcher {
    backend: Box<dyn Backend>,
    /// Every start and removal in the background, so that stopping can wait for them.
    tasks: TaskTracker,
    started: AtomicU64,
    failed: AtomicU64,
}

impl Launcher {
    fn new(backend: Box<dyn Backend>) -> Self {
        Self {
            backend,
            tasks: TaskTracker::new(),
            started: AtomicU64::new(0),
            failed: AtomicU64::new(0),
        }
    }

    async fn launch(&self, spec: &SandboxSpec) -> Result<Channel, SandboxError> {
        let streams = self.backend.launch(spec).await?;
        Ok(Channel::new(streams, self.tasks.clone()))
    }

    async fn start_runner(&self, spec: &SandboxSpec) -> Result<Sandbox, SandboxError> {
        let outcome = match self.launch(spec).await {
            Ok(channel) => Sandbox::greet(channel).await,
            Err(error) => Err(error),
        };
        let counter = match outcome {
            Ok(_) => &self.started,
            Err(_) => &self.failed,
        };
        counter.fetch_add(1, Ordering::Relaxed);
        outcome
    }
}
