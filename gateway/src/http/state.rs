//! What every request handler can reach.

use std::sync::Arc;

use actix_web::web;

use super::budget::Budget;
use crate::advisor::Advisor;
use crate::auth::sso::Provider;
use crate::connector::ConnectorRegistry;
use crate::intake::{IntakeQueue, RefusalCounter};
use crate::judging::EngineHandle;
use crate::reports::{AuditTail, Gauges, Waiters};
use crate::settings::Settings;
use crate::store::Store;
use crate::support::metrics::Metrics;
use crate::support::shared_reading::SharedReading;
use crate::support::signals::Signals;

/// The parts of a running process that its handlers and chores share.
pub struct AppState {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub budget: Arc<Budget>,
    pub intake: IntakeQueue,
    pub connectors: Arc<ConnectorRegistry>,
    pub refusals: RefusalCounter,
    pub metrics: Arc<Metrics>,
    pub signals: Signals,
    pub waiters: Waiters,
    pub audit_tail: AuditTail,
    /// What `/readyz` and `/metrics` find out. Anyone may ask, so askers share the cost.
    pub readiness: SharedReading<Result<(), String>>,
    pub gauges: SharedReading<Arc<Gauges>>,
    pub sso: Option<Provider>,
    pub advisor: Option<Advisor>,
    /// The engine, unless other processes run the sandboxes.
    pub engine: Option<Arc<EngineHandle>>,
}

/// The shared state, as a handler's argument.
pub type State = web::Data<AppState>;
