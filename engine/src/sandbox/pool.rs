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
    /// How many runners the stock is kept at.
    warm: usize,
    alerts_per_container: usize,
}

/// The runners that nobody has taken yet.
#[derive(Default)]
struct Stock {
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
        // A runner that is handed back after each batch is always at hand.
        let warm = if backend.capabilities().is_single_use {
            settings.warm
        } else {
            0
        };
        let mut pool = Self {
            isolation: Isolation::new(backend.name(), backend.product_image().map(str::to_owned)),
            launcher: Arc::new(Launcher::new(backend)),
            stock: Mutex::default(),
            memory_mb: settings.memory_mb,
            warm,
            alerts_per_container: settings.alerts_per_container,
        };
        match pool.take().await {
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

    /// Takes a runner for alerts, and starts another in its place.
    pub async fn take(&self) -> Result<Sandbox, SandboxError> {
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

    /// Whether a sandbox may have another alert of its batch.
    pub fn may_reuse(&self, sandbox: &Sandbox) -> bool {
        let is_full = self.is_single_use() && sandbox.replays >= self.alerts_per_container;
        !is_full && sandbox.taint < Taint::Unusable && !sandbox.is_old()
    }

    /// Takes a sandbox whose batch is over, and keeps it unless it is for single use.
    pub fn hand_back(&self, sandbox: Sandbox) {
        if !self.is_single_use() {
            self.stock().ready.push_front(sandbox);
        }
    }

    /// Counts a runner that has died or fallen silent.
    pub fn count_failure(&self) {
        self.launcher.failed.fetch_add(1, Ordering::Relaxed);
    }

    pub fn counts(&self) -> PoolCounts {
        // This comes first, because it counts the runners that have died while they waited.
        let waiting = self.stock().ready.len() as u64;
        PoolCounts {
            waiting,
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
        drop(stock.ready);
        for starting in stock.starting {
            drop(starting.await);
        }
        self.launcher.tasks.wait().await;
    }

    fn is_single_use(&self) -> bool {
        self.backend().capabilities().is_single_use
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
        let Stock { ready, starting } = &mut *stock;
        starting.retain_mut(|starting| {
            let Some(outcome) = starting.now_or_never() else {
                return true;
            };
            if let Ok(Ok(sandbox)) = outcome {
                ready.push_back(sandbox);
            }
            false
        });
        ready.retain_mut(|sandbox| {
            if sandbox.has_died() {
                self.count_failure();
                return false;
            }
            !sandbox.is_old()
        });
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
