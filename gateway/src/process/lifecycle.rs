//! Starts and stops a process's parts: the HTTP server, outbox and sweep of a gateway, and the workers.

use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::ServerHandle;
use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::advisor::{self, Advisor};
use crate::audit::Actor;
use crate::auth::sso;
use crate::connector::registry::Registry;
use crate::delivery::outbox;
use crate::http::state::AppState;
use crate::judging::engine::EngineHandle;
use crate::judging::worker;
use crate::judging::worker::Work;
use crate::settings::Settings;
use crate::store::{Intake, Store};
use crate::support::id::new_id;
use crate::{http, keys};

const LEASE_PERIOD: Duration = Duration::from_secs(1);
const REFUSALS_PERIOD: Duration = Duration::from_secs(1);
const MIRROR_PERIOD: Duration = Duration::from_secs(5);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
/// How long running replays and deliveries get to finish, and then the database to take back the rest.
const WIND_DOWN: Duration = Duration::from_secs(5);
const HAND_BACK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    All,
    Gateway,
    /// If it listens, then only for health checks and metrics.
    Worker {
        listens: bool,
    },
}

pub struct Process {
    pub gateway: Arc<AppState>,
    /// Where it listens, such as `http://127.0.0.1:8080`.
    pub url: Option<String>,
    server: Option<ServerHandle>,
    workers: Vec<String>,
    tasks: JoinSet<()>,
}

impl Process {
    pub async fn start(mut settings: Settings, parts: Parts) -> Result<Self> {
        let is_gateway = matches!(parts, Parts::All | Parts::Gateway);
        let store = Store::open(&settings).await?;
        let listener = (parts != Parts::Worker { listens: false })
            .then(|| http::Listener::bind(&settings))
            .transpose()?;
        settings.sandbox.installation = store.identity.installation();
        if let Some(listener) = &listener {
            settings.listen = listener.address()?;
        }
        let proxy = settings.outbound_proxy.clone();
        let gateway = Arc::new(AppState {
            sso: settings
                .oidc
                .clone()
                .map(|oidc| sso::Provider::new(oidc, proxy.as_ref()))
                .transpose()?,
            advisor: if is_gateway {
                Advisor::new(&settings, &store)?
            } else {
                None
            },
            replayer: if parts == Parts::Gateway {
                None
            } else {
                Some(EngineHandle::start(&settings).await?)
            },
            intake: Intake::start(store.clone(), settings.max_backlog),
            connectors: Registry::new(store.clone(), proxy),
            refusals: Default::default(),
            metrics: Default::default(),
            jobs_queued: watch::Sender::new(()),
            jobs_done: watch::Sender::new(()),
            stopping: CancellationToken::new(),
            settings,
            store,
        });
        let url = listener
            .as_ref()
            .map(|_| gateway.settings.url_of(gateway.settings.listen));
        let server = listener
            .map(|listener| listener.serve(Arc::clone(&gateway), is_gateway))
            .transpose()?;
        let mut running = Self {
            gateway,
            url,
            server,
            workers: Vec::new(),
            tasks: JoinSet::new(),
        };
        running.repeat(
            keys::RELOAD_PERIOD,
            "reload the key ring",
            async |gateway| gateway.store.keys.reload(),
        );
        if is_gateway {
            running.start_gateway();
        }
        if parts != Parts::Gateway {
            running.start_workers();
        }
        Ok(running)
    }

    fn start_gateway(&mut self) {
        self.tasks.spawn(outbox::run(Arc::clone(&self.gateway)));
        self.repeat(REFUSALS_PERIOD, "record refusals", async |gateway| {
            gateway.refusals.flush(&gateway.store).await
        });
        self.repeat(advisor::PERIOD, "consult the advisor", async |gateway| {
            let Some(advisor) = &gateway.advisor else {
                return Ok(());
            };
            advisor.investigate(&gateway.metrics).await
        });
        self.repeat(SWEEP_PERIOD, "apply retention", async |gateway| {
            gateway
                .store
                .sweep(&Actor::Gateway, &gateway.settings)
                .await
                .map(drop)
        });
    }

    fn start_workers(&mut self) {
        for work in
            std::iter::repeat_n(Work::Alerts, self.gateway.settings.replays).chain([Work::Files])
        {
            let id = new_id();
            self.tasks
                .spawn(worker::run(Arc::clone(&self.gateway), id.clone(), work));
            self.workers.push(id);
        }
        let living = self.workers.clone();
        self.repeat(LEASE_PERIOD, "renew leases", move |gateway| {
            let living = living.clone();
            async move { gateway.store.tend_leases(living).await }
        });
        self.repeat(
            MIRROR_PERIOD,
            "reload the mirror files, so the last good ones stay",
            async |gateway| {
                let Some(replayer) = &gateway.replayer else {
                    return Ok(());
                };
                replayer.reload_files(&gateway.settings).await
            },
        );
        self.repeat(
            SWEEP_PERIOD,
            "remove abandoned containers",
            async |gateway| {
                let Some(replayer) = &gateway.replayer else {
                    return Ok(());
                };
                Ok(replayer.engine.sweep().await.map(drop)?)
            },
        );
    }

    /// Does a chore again and again. A failure is logged once, until it changes.
    fn repeat<F: Future<Output = Result<()>> + Send>(
        &mut self,
        period: Duration,
        chore: &'static str,
        work: impl Fn(Arc<AppState>) -> F + Send + 'static,
    ) {
        let gateway = Arc::clone(&self.gateway);
        self.tasks.spawn(async move {
            let mut last_failure = None;
            while gateway.sleep(period).await {
                let failure = work(Arc::clone(&gateway))
                    .await
                    .err()
                    .map(|error| format!("{error:#}"));
                if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                    tracing::error!("cannot {chore}: {failure}");
                }
                last_failure = failure;
            }
        });
    }

    /// Lets running work finish, hands back the rest, and removes every sandbox.
    pub async fn stop(mut self) {
        tracing::info!("stopping");
        self.gateway.stopping.cancel();
        let finish = async { while self.tasks.join_next().await.is_some() {} };
        let close =
            futures_util::future::OptionFuture::from(self.server.map(|server| server.stop(true)));
        let _ = tokio::join!(close, timeout(WIND_DOWN, finish));
        self.tasks.shutdown().await;
        let hand_back = futures_util::future::try_join_all(
            self.workers
                .iter()
                .map(|id| self.gateway.store.hand_back(id)),
        );
        let remove = futures_util::future::OptionFuture::from(
            self.gateway
                .replayer
                .as_ref()
                .map(|replayer| replayer.engine.stop()),
        );
        if !matches!(
            tokio::join!(timeout(HAND_BACK, hand_back), remove).0,
            Ok(Ok(_))
        ) {
            tracing::warn!("cannot hand jobs back, so they wait for their leases to end");
        }
    }
}

/// Starts listening for SIGTERM and Ctrl-C now, and gives a future that ends with either.
pub fn termination() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
