//! What every part of a running process shares.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::advisor::Advisor;
use crate::auth::sso;
use crate::connector::registry::Registry;
use crate::intake::refusals::Refusals;
use crate::judging::engine::EngineHandle;
use crate::settings::Settings;
use crate::store::{Intake, Store};
use crate::support::metrics::Metrics;

pub struct AppState {
    pub settings: Settings,
    pub store: Store,
    pub intake: Intake,
    pub connectors: Registry,
    pub refusals: Refusals,
    pub metrics: Metrics,
    pub sso: Option<sso::Provider>,
    pub advisor: Option<Advisor>,
    /// None where other processes run the sandboxes.
    pub replayer: Option<EngineHandle>,
    /// These only cut waiting short: the database is polled as well.
    pub jobs_queued: watch::Sender<()>,
    pub jobs_done: watch::Sender<()>,
    pub stopping: CancellationToken,
}

impl AppState {
    /// Waits for a signal, a pause or the end, whichever is first. Returns whether to go on.
    pub async fn rest(&self, signal: &mut watch::Receiver<()>, pause: Duration) -> bool {
        self.stopping
            .run_until_cancelled(tokio::time::timeout(pause, signal.changed()))
            .await
            .is_some()
    }

    pub async fn sleep(&self, pause: Duration) -> bool {
        self.stopping
            .run_until_cancelled(tokio::time::sleep(pause))
            .await
            .is_some()
    }
}
