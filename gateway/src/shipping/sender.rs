//! Posts alerts to a connector, signed and packed, until the gateway has stored them.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use http::StatusCode;
use sentinelsandbox_connectors::delivery::{Reply, Transport};
use sentinelsandbox_connectors::signing::SigningKey;
use sentinelsandbox_engine::{Alert, neutralise};
use serde_json::{Value, json};
use url::Url;

use crate::support::http_client::HttpClient;
use crate::support::signed;

const ALERTS_PER_REQUEST: usize = 500;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The way to one connector.
pub struct Sender {
    pub client: HttpClient,
    pub url: Url,
    pub key: SigningKey,
    /// Whether to wait out a failure. If not, the first one is an error.
    pub is_patient: bool,
}

/// What came of one request.
enum Outcome {
    Stored,
    /// The gateway will never take this body, for the reason given.
    BodyRefused(String),
    /// It may take the same body later, or once an admin has mended something.
    Failed(String),
}

impl Sender {
    /// Returns once the gateway has stored every alert that it ever would, and counts the others.
    pub async fn send(&self, alerts: &[Alert]) -> Result<usize> {
        let mut refused = 0;
        let mut batches: Vec<_> = alerts.chunks(ALERTS_PER_REQUEST).rev().collect();
        while let Some(batch) = batches.pop() {
            let Some(reason) = self.post_until_answered(batch).await? else {
                continue;
            };
            if let [alert] = batch {
                // An alert is given up only if the fault is its own.
                self.check().await?;
                let id = neutralise(&alert.id);
                tracing::error!("the gateway refuses the alert {id}: {reason}");
                refused += 1;
            } else {
                let (first, second) = batch.split_at(batch.len() / 2);
                batches.extend([second, first]);
            }
        }
        Ok(refused)
    }

    /// Returns once the connector has taken an empty list of alerts.
    pub async fn check(&self) -> Result<()> {
        match self.post_until_answered(&[]).await? {
            None => Ok(()),
            Some(reason) => bail!("{reason}; `ship` needs a connector of the kind `generic`"),
        }
    }

    /// Posts until the alerts are stored, or else gives the reason why they never will be.
    async fn post_until_answered(&self, alerts: &[Alert]) -> Result<Option<String>> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(json!({"alerts": alerts}).to_string().as_bytes())?;
        let body = packer.finish()?;

        let mut pause = FIRST_PAUSE;
        loop {
            match self.post(body.clone()).await? {
                Outcome::Stored => return Ok(None),
                Outcome::BodyRefused(reason) => return Ok(Some(reason)),
                Outcome::Failed(reason) if !self.is_patient => bail!(reason),
                Outcome::Failed(reason) => tracing::warn!("{reason}; trying again"),
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn post(&self, body: Vec<u8>) -> Result<Outcome> {
        let request = http::Request::post(self.url.as_str())
            .header("content-type", "application/json")
            .header("content-encoding", "gzip");
        let request = signed::request(request, &self.key, body)?;
        Ok(match self.client.send(request).await {
            Ok(reply) => outcome_of(&reply),
            Err(error) => Outcome::Failed(error.to_string()),
        })
    }
}

/// Only the gateway's own receipt counts as stored: a proxy's sign-in page is a 200 too.
fn outcome_of(reply: &Reply) -> Outcome {
    let status = reply.status();
    let answer: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    if status.is_success() && answer["jobs"].is_array() {
        return Outcome::Stored;
    }
    let reason = match answer["message"].as_str() {
        Some(message) => format!("the gateway answered {status}: {}", neutralise(message)),
        None => format!("the address answered {status}, and not as a gateway does"),
    };
    if status == StatusCode::PAYLOAD_TOO_LARGE || answer["code"] == "unreadable" {
        Outcome::BodyRefused(reason)
    } else {
        Outcome::Failed(reason)
    }
}
