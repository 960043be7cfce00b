//! Keeps sandboxes started ahead of need.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use sentinelsandbox_protocol::replay::Wear;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::docker::{self, Docker};
use super::embedded::Embedded;
use super::{Backend, BackendChoice, Host, Isolation, Sandbox, SandboxError, SandboxSettings};
use crate::Statistics;

type Starting = JoinHandle<Result<Sandbox, SandboxError>>;

pub struct Pool {
    backend: Arc<dyn Backend>,
    isolation: Isolation,
    stock: Mutex<Stock>,
    /// Every start and teardown, so that stopping can wait for them.
    tasks: TaskTracker,
    counts: Arc<Counts>,
    warm: usize,
    alerts_per_container: usize,
}

#[derive(Default)]
struct Stock {
    ready: VecDeque<Sandbox>,
    starting: VecDeque<Starting>,
}

#[derive(Default)]
struct Counts {
    started: AtomicU64,
    failed: AtomicU64,
}

impl Pool {
    /// Chooses the backend, and proves it by starting one sandbox.
    pub async fn start(settings: &SandboxSettings, runner: PathBuf) -> Result<Self, SandboxError> {
        let client = match settings.backend {
            BackendChoice::Embedded => None,
            BackendChoice::Docker => Some(docker::connect().await?),
            BackendChoice::Auto => docker::connect().await.ok(),
        };
        let backend: Arc<dyn Backend> = match client {
            Some(client) => Arc::new(Docker::prepare(client, settings, &runner).await?),
            None => Arc::new(Embedded { runner }),
        };
        let image = match backend.host() {
            Host::Docker { image, .. } => Some(image.to_owned()),
            Host::Embedded { .. } => None,
        };
        let mut pool = Self {
            isolation: Isolation {
                backend: backend.name(),
                image,
                installed: Vec::new(),
            },
            warm: if backend.is_single_use() {
                settings.warm
            } else {
                0
            },
            backend,
            stock: Mutex::default(),
            tasks: TaskTracker::new(),
            counts: Arc::default(),
            alerts_per_container: settings.alerts_per_container,
        };
        match pool.take().await {
            Ok(first) => {
                pool.isolation.installed.clone_from(&first.installed);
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

    pub fn host(&self) -> Host<'_> {
        self.backend.host()
    }

    pub async fn take(&self) -> Result<Sandbox, SandboxError> {
        let starting = {
            let mut stock = self.stock();
            if let Some(ready) = stock.ready.pop_front() {
                self.refill(&mut stock);
                return Ok(ready);
            }
            let starting = stock
                .starting
                .pop_front()
                .unwrap_or_else(|| self.launch(&[]));
            self.refill(&mut stock);
            starting
        };
        started(starting).await
    }

    /// A sandbox like any other, whose runner takes these further arguments.
    pub async fn take_with(
        &self,
        arguments: &'static [&'static str],
    ) -> Result<Sandbox, SandboxError> {
        started(self.launch(arguments)).await
    }

    pub fn may_reuse(&self, sandbox: &Sandbox) -> bool {
        let has_room = !self.backend.is_single_use() || sandbox.replays < self.alerts_per_container;
        has_room && sandbox.wear < Wear::Spent && !sandbox.is_old()
    }

    /// Takes a sandbox whose batch is over.
    pub fn hand_back(&self, sandbox: Sandbox) {
        if !self.backend.is_single_use() {
            self.stock().ready.push_front(sandbox);
        }
    }

    pub fn count_failure(&self) {
        self.counts.failed.fetch_add(1, Ordering::Relaxed);
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            sandboxes_waiting: self.stock().ready.len() as u64,
            sandboxes_started: self.counts.started.load(Ordering::Relaxed),
            sandboxes_failed: self.counts.failed.load(Ordering::Relaxed),
            ..Statistics::default()
        }
    }

    /// A backend that is down has lost its waiting sandboxes too.
    pub async fn check(&self) -> Result<(), SandboxError> {
        self.backend
            .check()
            .await
            .inspect_err(|_| *self.stock() = Stock::default())
    }

    pub async fn sweep(&self) -> Result<usize, SandboxError> {
        let removed = self.backend.sweep().await?;
        self.refill(&mut self.stock());
        Ok(removed)
    }

    pub async fn stop(&self) {
        self.tasks.close();
        let Stock { ready, starting } = std::mem::take(&mut *self.stock());
        drop(ready);
        for starting in starting {
            drop(starting.await);
        }
        self.tasks.wait().await;
    }

    fn refill(&self, stock: &mut Stock) {
        while stock.ready.len() + stock.starting.len() < self.warm && !self.tasks.is_closed() {
            stock.starting.push_back(self.launch(&[]));
        }
    }

    fn launch(&self, arguments: &'static [&'static str]) -> Starting {
        let (backend, tasks, counts) = (
            Arc::clone(&self.backend),
            self.tasks.clone(),
            Arc::clone(&self.counts),
        );
        self.tasks.spawn(async move {
            let sandbox =
                async { Sandbox::greet(backend.launch(arguments).await?, tasks).await }.await;
            if sandbox.is_ok() {
                &counts.started
            } else {
                &counts.failed
            }
            .fetch_add(1, Ordering::Relaxed);
            sandbox
        })
    }

    /// The stock, without the sandboxes that failed to start, have died since, or are too old to be given work.
    fn stock(&self) -> MutexGuard<'_, Stock> {
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        let Stock { ready, starting } = &mut *stock;
        starting.retain_mut(|starting| match starting.now_or_never() {
            Some(outcome) => {
                ready.extend(outcome.into_iter().flatten());
                false
            }
            None => true,
        });
        ready.retain_mut(|sandbox| {
            let has_died = sandbox.has_died();
            self.counts
                .failed
                .fetch_add(has_died.into(), Ordering::Relaxed);
            !has_died && !sandbox.is_old()
        });
        stock
    }
}

async fn started(starting: Starting) -> Result<Sandbox, SandboxError> {
    starting
        .await
        .map_err(|error| SandboxError::Runner(error.to_string()))?
}
