//! The twins that `verify` was given.

use anyhow::{Result, bail};
use sentinelsandbox_engine::twin::{Twin, TwinAnswer, TwinSession, TwinSettings};
use sentinelsandbox_engine::{Alert, Engine, Judgement};

/// A session for each twin. None starts before an alert needs it.
pub struct TwinReplays<'a> {
    sessions: Vec<TwinSession<'a>>,
    /// How many alerts were for a host that no twin has.
    unserved: usize,
    /// Why a twin first gave no answer.
    failure: Option<String>,
}

impl<'a> TwinReplays<'a> {
    pub fn new(engine: &'a Engine, twins: Vec<Twin>, settings: &TwinSettings) -> Self {
        let sessions = twins
            .into_iter()
            .map(|twin| engine.twin_session(twin, settings));
        Self {
            sessions: sessions.collect(),
            unserved: 0,
            failure: None,
        }
    }

    /// The answer of the first twin for the alert's host. A lone twin also takes alerts whose log has
    /// no host.
    pub async fn replay(&mut self, alert: &Alert, judgement: &Judgement) -> Option<TwinAnswer> {
        let is_alone = self.sessions.len() == 1;
        let mut sessions = self.sessions.iter_mut();
        let Some(session) =
            sessions.find(|session| session.twin().serves(alert).unwrap_or(is_alone))
        else {
            self.unserved += 1;
            return None;
        };
        if !session.twin().takes(judgement.verdict) {
            return None;
        }
        let answer = session.replay(alert, judgement).await;
        self.failure = self.failure.take().or(answer.detail.clone());
        Some(answer)
    }

    /// Fails if a twin did, since a job that was to test a build has then not done so.
    pub fn finish(self, alerts: usize) -> Result<()> {
        if self.sessions.is_empty() {
            return Ok(());
        }
        if self.unserved > 0 {
            eprintln!(
                "{} of {alerts} alerts were for hosts that no twin has in its `hosts`",
                self.unserved
            );
        }
        match self.failure {
            Some(failure) => bail!(failure),
            None => Ok(()),
        }
    }
}
