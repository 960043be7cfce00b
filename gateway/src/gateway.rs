//! What every part of a running process shares.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::advisor::Advisor;
use crate::auth::sso;
use crate::metrics::Metrics;
use crate::refusals::Refusals;
use crate::registry::Registry;
use crate::replayer::Replayer;
use crate::settings::Settings;
use crate::store::{Intake, Store};

pub struct Gateway {
    pub settings: Settings,
    pub store: Store,
    pub intake: Intake,
    pub connectors: Registry,
    pub refusals: Refusals,
    pub metrics: Metrics,
    pub sso: Option<sso::Provider>,
    pub advisor: Option<Advisor>,
    /// None where other processes run the sandboxes.
    pub replayer: Option<Replayer>,
    /// These only cut waiting short: the database is polled as well.
    pub jobs_queued: watch::Sender<()>,
    pub jobs_done: watch::Sender<()>,
    pub stopping: CancellationToken,
}

impl Gateway {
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
