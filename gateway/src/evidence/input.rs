//! A job's raw bytes, in the form that its evidence hashes.

use anyhow::{Result, ensure};
use sentinelsandbox_engine::Alert;
use serde::Serialize;

use crate::audit::Actor;
use crate::domain::artifact::{INPUT, is_raw};
use crate::domain::{AlertId, JobId};
use crate::keys::Identity;
use crate::store::Store;
use crate::support::error::UserError;

/// An alert's raw view as its evidence hashes it. Without the nonce, the hash would confirm a guess
/// at a masked password.
#[derive(Serialize)]
pub struct AlertInput<'a> {
    nonce: String,
    alert: &'a Alert,
}

impl<'a> AlertInput<'a> {
    pub fn new(identity: &Identity, alert_id: &AlertId, alert: &'a Alert) -> Self {
        let nonce = identity.fingerprint("an input", &[alert_id.as_ref().as_bytes()]);
        Self { nonce, alert }
    }
}

/// A job's input or a run's output, unsanitised. Who took it and why is recorded before it is
/// returned.
pub async fn raw_artifact(
    store: &Store,
    actor: &Actor,
    job_id: &JobId,
    name: &str,
    reason: &str,
) -> Result<Vec<u8>> {
    const MISSING: UserError = UserError::Missing("raw artifact");
    ensure!(is_raw(name), MISSING);
    let (kind, alert_id) = store.unpurged_input(job_id).await?;
    let bytes = if name != INPUT {
        store.artifact(job_id, name).await?.ok_or(MISSING)?
    } else if kind.is_file() {
        store.open_file(&alert_id).await?.content
    } else {
        let alert = store.raw_alert(&alert_id).await?;
        serde_json::to_vec(&AlertInput::new(&store.identity, &alert_id, &alert))?
    };
    store.note_raw_download(actor, job_id, name, reason).await?;
    Ok(bytes)
}
