//! Starts and stops a process's parts: a gateway's HTTP server, outbox and chores, and the workers.

use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::ServerHandle;
use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::advisor::Advisor;
use crate::audit::Actor;
use crate::auth::sso::Provider;
use crate::connector::ConnectorRegistry;
use crate::delivery::{Courier, run_outbox};
use crate::domain::{Queue, WorkerId};
use crate::http::{AppState, Budget, Listener};
use crate::intake::{IntakeQueue, RefusalCounter};
use crate::judging::{EngineHandle, Shares, Worker, run_worker};
use crate::keys::RELOAD_PERIOD;
use crate::reports::Waiters;
use crate::settings::Settings;
use crate::store::Store;
use crate::support::id::new_id;
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

const LEASE_PERIOD: Duration = Duration::from_secs(1);
const REFUSALS_PERIOD: Duration = Duration::from_secs(1);
const MIRROR_PERIOD: Duration = Duration::from_secs(5);
const ADVISOR_PERIOD: Duration = Duration::from_secs(2);
const RETENTION_PERIOD: Duration = Duration::from_secs(60);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
/// How long running replays and deliveries get to finish when the process stops.
const WIND_DOWN: Duration = Duration::from_secs(5);
/// How long the database then gets to take back the jobs that are left.
const HAND_BACK: Duration = Duration::from_secs(2);

/// Which parts of the product a process runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    All,
    Gateway,
    /// Workers alone. If the process listens, it is only for health checks and metrics.
    Worker {
        listens: bool,
    },
}

/// A running process, with the tasks that it has started.
pub struct Process {
    pub state: Arc<AppState>,
    /// Where it listens, such as `http://127.0.0.1:8080`.
    pub url: Option<String>,
    server: Option<ServerHandle>,
    workers: Vec<WorkerId>,
    tasks: JoinSet<()>,
}

impl Process {
    /// Opens the database and starts the parts. A port that is in use is reported before any
    /// sandbox starts.
    pub async fn start(mut settings: Settings, parts: Parts) -> Result<Self> {
        let is_gateway = matches!(parts, Parts::All | Parts::Gateway);
        let store = Store::open(&settings.store_location()).await?;
        settings.sandbox.installation = store.identity.installation();
        let mut listener = None;
        if parts != (Parts::Worker { listens: false }) {
            let bound = Listener::bind(&settings)?;
            settings.listen = bound.address()?;
            listener = Some(bound);
        }
        let state =
            Arc::new(shared_state(settings, store, is_gateway, parts != Parts::Gateway).await?);
        let mut process = Self {
            state: Arc::clone(&state),
            url: None,
            server: None,
            workers: Vec::new(),
            tasks: JoinSet::new(),
        };
        if let Some(listener) = listener {
            process.url = Some(state.settings.url_of(state.settings.listen));
            process.server = Some(listener.serve(Arc::clone(&state), is_gateway)?);
        }
        process.repeat(RELOAD_PERIOD, "reload the key ring", async |state| {
            state.store.keys.reload()
        });
        if is_gateway {
            process.start_gateway();
        }
        if let Some(engine) = &state.engine {
            process.start_workers(engine);
        }
        Ok(process)
    }

    fn start_gateway(&mut self) {
        let state = &self.state;
        let courier = Courier {
            store: state.store.clone(),
            connectors: Arc::clone(&state.connectors),
            metrics: Arc::clone(&state.metrics),
            signals: state.signals.clone(),
            public_url: state.settings.public_url.clone(),
        };
        self.tasks.spawn(run_outbox(courier));
        self.repeat(REFUSALS_PERIOD, "record refusals", async |state| {
            state.refusals.flush(&state.store).await
        });
        self.repeat(
            ADVISOR_PERIOD,
            "consult the advisor",
            async |state| match &state.advisor {
                Some(advisor) => advisor.investigate().await,
                None => Ok(()),
            },
        );
        self.repeat(RETENTION_PERIOD, "apply retention", async |state| {
            state
                .store
                .purge_expired(&Actor::Gateway, state.settings.default_retention())
                .await?;
            Ok(())
        });
    }

    fn start_workers(&mut self, engine: &Arc<EngineHandle>) {
        let state = &self.state;
        let mut queues = vec![Queue::Alerts; state.settings.replays];
        queues.extend([Queue::Files, Queue::Twins]);
        let shares = Arc::new(Shares::among(state.settings.replays));
        for queue in queues {
            let worker = Worker {
                id: new_id(),
                store: state.store.clone(),
                engine: Arc::clone(engine),
                settings: Arc::clone(&state.settings),
                metrics: Arc::clone(&state.metrics),
                signals: state.signals.clone(),
                shares: Arc::clone(&shares),
            };
            self.workers.push(worker.id.clone());
            self.tasks.spawn(run_worker(worker, queue));
        }
        let living = self.workers.clone();
        self.repeat(LEASE_PERIOD, "renew leases", move |state| {
            let living = living.clone();
            async move { state.store.tend_leases(&living).await }
        });
        self.repeat(
            MIRROR_PERIOD,
            "reload the mirror files, so the last good ones stay",
            async |state| match &state.engine {
                Some(engine) => engine.reload_files(&state.settings).await,
                None => Ok(()),
            },
        );
        self.repeat(SWEEP_PERIOD, "remove abandoned containers", async |state| {
            if let Some(engine) = &state.engine {
                engine.sweep().await?;
            }
            Ok(())
        });
    }

    /// Does a chore again and again. A failure is logged once, until it changes.
    fn repeat<F: Future<Output = Result<()>> + Send>(
        &mut self,
        period: Duration,
        chore: &'static str,
        work: impl Fn(Arc<AppState>) -> F + Send + 'static,
    ) {
        let state = Arc::clone(&self.state);
        self.tasks.spawn(async move {
            let mut last_failure = String::new();
            while state.signals.sleep(period).await {
                let Err(error) = work(Arc::clone(&state)).await else {
                    last_failure.clear();
                    continue;
                };
                let failure = format!("{error:#}");
                if failure != last_failure {
                    tracing::error!("cannot {chore}: {failure}");
                }
                last_failure = failure;
            }
        });
    }

    /// Lets running work finish, hands back the rest, and removes every sandbox.
    pub async fn stop(mut self) {
        tracing::info!("stopping");
        self.state.signals.stopping.cancel();
        let close_server = async {
            if let Some(server) = &self.server {
                server.stop(true).await;
            }
        };
        let finish_tasks = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::join!(close_server, timeout(WIND_DOWN, finish_tasks));
        self.tasks.shutdown().await;

        let hand_back = futures_util::future::try_join_all(
            self.workers.iter().map(|id| self.state.store.hand_back(id)),
        );
        let remove_sandboxes = async {
            if let Some(engine) = &self.state.engine {
                engine.stop().await;
            }
        };
        let (handed_back, ()) = tokio::join!(timeout(HAND_BACK, hand_back), remove_sandboxes);
        if !matches!(handed_back, Ok(Ok(_))) {
            tracing::warn!("cannot hand jobs back, so they wait for their leases to end");
        }
    }
}

/// Makes the parts that a process's tasks share. This starts the engine, if there are to be
/// workers.
async fn shared_state(
    settings: Settings,
    store: Store,
    is_gateway: bool,
    has_workers: bool,
) -> Result<AppState> {
    let proxy = settings.proxy();
    let metrics = Arc::new(Metrics::default());
    let sso = match &settings.oidc {
        Some(oidc) => Some(Provider::new(oidc.clone(), proxy.as_ref())?),
        None => None,
    };
    let advisor = if is_gateway {
        Advisor::new(&settings, &store, &metrics)?
    } else {
        None
    };
    let engine = if has_workers {
        Some(Arc::new(EngineHandle::start(&settings).await?))
    } else {
        None
    };
    let signals = Signals::default();
    Ok(AppState {
        budget: Arc::new(Budget::new(settings.max_body_bytes)),
        waiters: Waiters::start(store.clone(), signals.clone()),
        audit_tail: Default::default(),
        readiness: Default::default(),
        gauges: Default::default(),
        intake: IntakeQueue::start(store.clone(), settings.max_backlog),
        connectors: Arc::new(ConnectorRegistry::new(store.clone(), proxy)),
        refusals: RefusalCounter::default(),
        signals,
        settings: Arc::new(settings),
        store,
        metrics,
        sso,
        advisor,
        engine,
    })
}
