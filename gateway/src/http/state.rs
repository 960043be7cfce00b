//! What every request handler can reach.

use std::sync::Arc;

use actix_web::web;

use crate::advisor::Advisor;
use crate::auth::sso::Provider;
use crate::connector::ConnectorRegistry;
use crate::intake::{IntakeQueue, RefusalCounter};
use crate::judging::EngineHandle;
use crate::settings::Settings;
use crate::store::Store;
use crate::support::metrics::Metrics;
use crate::support::signals::Signals;

/// The parts of a running process that its handlers and chores share.
pub struct AppState {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub intake: IntakeQueue,
    pub connectors: Arc<ConnectorRegistry>,
    pub refusals: RefusalCounter,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
    pub sso: Option<Provider>,
    pub advisor: Option<Advisor>,
    /// The engine, unless other processes run the sandboxes.
    pub engine: Option<Arc<EngineHandle>>,
}

/// The shared state, as a handler's argument.
pub type State = web::Data<AppState>;
