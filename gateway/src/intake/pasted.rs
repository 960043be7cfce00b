//! Reads a log that an analyst pastes or uploads.

use anyhow::{Result, bail};
use sentinelsandbox_connectors::files;
use sentinelsandbox_connectors::intake::{Reading, Received};
use sentinelsandbox_engine::neutralise;

use crate::domain::ConnectorId;
use crate::store::{Store, Submission};
use crate::support::error::UserError;
use crate::support::id::new_id;

const MOST_RECORDS: usize = 20_000;
/// The most bytes of requests in one log. A compressed log can hold far more than its own size.
const MOST_BYTES: usize = 64 << 20;

/// A log's alerts, ready to be stored, and what was wrong with each record that gave none.
pub fn read_pasted(store: &Store, log: &[u8]) -> Result<(Submission, Vec<String>)> {
    let mut alerts = Vec::new();
    let mut problems = Vec::new();
    let mut bytes = 0;
    for record in files::alerts(log, &Reading::default()) {
        match record {
            Ok(alert) => {
                bytes += alert.size();
                alerts.push(Received::from(alert));
            }
            Err(bad) => problems.push(neutralise(&bad.to_string())),
        }
        if alerts.len() + problems.len() > MOST_RECORDS || bytes > MOST_BYTES {
            bail!(UserError::TooManyAlerts(format!(
                "a log may hold {MOST_RECORDS} records and {} MiB of requests; split it, or use `verify`",
                MOST_BYTES >> 20
            )));
        }
    }
    if alerts.is_empty() {
        let problem = problems.first().map_or("it holds no alert", String::as_str);
        bail!(UserError::Unreadable(problem.to_owned()));
    }
    // No paste counts as a repeat: its point may be to see what a changed policy makes of it.
    let unique: String = new_id();
    let submission = store.submission(&ConnectorId::pasted(), &[unique.as_bytes()], alerts)?;
    Ok((submission, problems))
}
