//! Turns a vendor's body into alerts in the one schema, ready to be stored.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use sentinelsandbox_connectors::intake::Unreadable;
use sentinelsandbox_engine::neutralise;

use super::sender::Authenticated;
use crate::connector::{Connector, Skipped};
use crate::store::{Store, Submission};
use crate::support::error::UserError;

/// The size above which a body is parsed on a thread of its own, and not on the server's.
const LARGEST_INLINE_BODY: usize = 64 << 10;

/// How one body is read.
#[derive(Clone, Copy)]
pub struct BodyTerms {
    /// Whether it is packed with gzip. It is unpacked only here, once its sender is known.
    pub is_packed: bool,
    /// The most that it may unpack to.
    pub most_bytes: usize,
    pub most_alerts: usize,
}

/// A webhook that has been read.
pub struct Normalised {
    pub submission: Submission,
    /// The sender's own ids for its alerts, in order.
    pub alert_ids: Vec<String>,
    pub skipped: Skipped,
}

/// Reads a webhook's alerts as its connector's vendor writes them.
pub async fn normalise(
    store: &Store,
    connector: &Arc<Connector>,
    webhook: Authenticated,
    terms: BodyTerms,
) -> Result<Normalised> {
    if webhook.body().len() <= LARGEST_INLINE_BODY && !terms.is_packed {
        return read(store, connector, &webhook, terms);
    }
    let store = store.clone();
    let connector = Arc::clone(connector);
    let reading = tokio::task::spawn_blocking(move || read(&store, &connector, &webhook, terms));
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
    terms: BodyTerms,
) -> Result<Normalised> {
    let body = if terms.is_packed {
        Cow::Owned(unpack(webhook.body(), terms.most_bytes)?)
    } else {
        Cow::Borrowed(webhook.body())
    };
    let (alerts, skipped) = connector
        .receive(&body)
        .map_err(|Unreadable(problem)| UserError::Unreadable(problem))?;
    if alerts.len() > terms.most_alerts {
        bail!(UserError::TooManyAlerts(format!(
            "the body holds {} alerts; send at most {} at a time",
            alerts.len(),
            terms.most_alerts
        )));
    }
    let connector_id = &connector.stored.id;
    Ok(Normalised {
        submission: store.submission(connector_id, &webhook.identifying(connector_id), &alerts)?,
        alert_ids: alerts
            .iter()
            .map(|received| neutralise(&received.alert.id))
            .collect(),
        skipped,
    })
}

fn unpack(packed: &[u8], most_bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let mut bounded = MultiGzDecoder::new(packed).take((most_bytes as u64).saturating_add(1));
    if bounded.read_to_end(&mut body).is_err() {
        let problem = "`Content-Encoding` says gzip, and the body is not whole gzip";
        bail!(UserError::Unreadable(problem.to_owned()));
    }
    ensure!(
        body.len() <= most_bytes,
        UserError::UnpacksTooLarge(most_bytes)
    );
    Ok(body)
}
