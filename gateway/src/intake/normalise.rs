//! Turns a vendor's body into alerts in the one schema, ready to be stored.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use sentinelsandbox_connectors::intake::Unreadable;
use sentinelsandbox_engine::neutralise;

use super::sender::Authenticated;
use crate::connector::Connector;
use crate::store::{Store, Submission};
use crate::support::error::UserError;

/// The size above which a body is parsed on a thread of its own, and not on the server's.
const LARGEST_INLINE_BODY: usize = 64 << 10;

/// A webhook that has been read.
pub struct Normalised {
    pub submission: Submission,
    /// The sender's own ids for its alerts, in order.
    pub alert_ids: Vec<String>,
}

/// Reads a webhook's alerts as its connector's vendor writes them. It refuses more than
/// `most_alerts`.
pub async fn normalise(
    store: &Store,
    connector: &Arc<Connector>,
    webhook: Authenticated,
    most_alerts: usize,
) -> Result<Normalised> {
    if webhook.body().len() <= LARGEST_INLINE_BODY {
        return read(store, connector, &webhook, most_alerts);
    }
    let store = store.clone();
    let connector = Arc::clone(connector);
    let reading =
        tokio::task::spawn_blocking(move || read(&store, &connector, &webhook, most_alerts));
    // A panic's own message is dropped, since it can quote the body.
    reading
        .await
        .ok()
        .context("reading a body caused a panic")?
}

fn read(
    store: &Store,
    connector: &Connector,
    webhook: &Authenticated,
    most_alerts: usize,
) -> Result<Normalised> {
    let alerts = connector
        .vendor
        .receive(webhook.body(), &connector.stored.settings.reading())
        .map_err(|Unreadable(problem)| UserError::Unreadable(problem))?;
    if alerts.len() > most_alerts {
        bail!(UserError::TooManyAlerts(format!(
            "the body holds {} alerts; send at most {most_alerts} at a time",
            alerts.len()
        )));
    }
    let connector_id = &connector.stored.id;
    Ok(Normalised {
        submission: store.submission(connector_id, &webhook.identifying(connector_id), &alerts)?,
        alert_ids: alerts
            .iter()
            .map(|received| neutralise(&received.alert.id))
            .collect(),
    })
}
