//! Turns a vendor's body into alerts in the one schema, ready to be stored.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use sentinelsandbox_engine::neutralise;

use super::sender::Authenticated;
use crate::connector::{Connector, Skipped};
use crate::store::{Store, Submission};
use crate::support::error::UserError;
use crate::support::large_alerts::{Turn, in_turn};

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

/// Reads a webhook's alerts as its connector's vendor writes them. A large body gives its turn too.
pub async fn normalise(
    store: &Store,
    connector: &Arc<Connector>,
    webhook: Authenticated,
    terms: BodyTerms,
) -> Result<(Normalised, Option<Turn>)> {
    if webhook.body().len() <= LARGEST_INLINE_BODY && !terms.is_packed {
        return Ok((read(store, connector, webhook, terms)?, None));
    }
    let store = store.clone();
    let connector = Arc::clone(connector);
    let reading = in_turn(move || read(&store, &connector, webhook, terms));
    let (normalised, turn) = reading.await?;
    Ok((normalised, Some(turn)))
}

fn read(
    store: &Store,
    connector: &Connector,
    webhook: Authenticated,
    terms: BodyTerms,
) -> Result<Normalised> {
    let (alerts, skipped) = if terms.is_packed {
        connector.receive(&unpack(webhook.body(), terms.most_bytes)?)
    } else {
        connector.receive(webhook.body())
    }
    .map_err(UserError::from)?;
    if alerts.len() > terms.most_alerts {
        bail!(UserError::TooManyAlerts(format!(
            "the body holds {} alerts; send at most {} at a time",
            alerts.len(),
            terms.most_alerts
        )));
    }
    let connector_id = &connector.stored.id;
    let alert_ids = alerts.iter().map(|received| neutralise(&received.alert.id));
    Ok(Normalised {
        alert_ids: alert_ids.collect(),
        submission: store.submission(connector_id, &webhook.identifying(connector_id), alerts)?,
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
