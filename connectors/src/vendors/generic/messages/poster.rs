//! Posts one message for all the verdicts that are due.

use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use sentinelsandbox_model::{Verdict, build};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::message::Message;
use crate::delivery::annotation::batch_id;
use crate::delivery::{
    Address, DeliveryError, Destination, Notice, Transport, expect_success, json_request,
};

const USUAL_DIGEST_SECONDS: u32 = 60;

/// The settings that every such destination has.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    url: Address,
    /// The least time between two messages. With 0, each verdict has a message of its own.
    digest_seconds: Option<u32>,
}

/// How one service wants a message.
pub trait Layout: Send + Sync + 'static {
    /// The service, as an error names it.
    const SERVICE: &str;

    /// The body of the request for a message that stands for this many verdicts.
    fn body(&self, message: &Message, verdicts: usize) -> Value;
}

/// A destination that posts its messages in one layout.
pub struct Poster<L> {
    settings: Settings,
    layout: L,
}

impl<L: Layout> Poster<L> {
    pub fn build(settings: Value, layout: L) -> Result<Box<dyn Destination>, String> {
        let settings = serde_json::from_value(settings).map_err(|error| error.to_string())?;
        Ok(Box::new(Self { settings, layout }))
    }
}

#[async_trait]
impl<L: Layout> Destination for Poster<L> {
    /// The URL's path and query are left out, because they are its password.
    fn address(&self) -> String {
        self.settings.url.origin()
    }

    fn digest_period(&self) -> Option<Duration> {
        let seconds = self.settings.digest_seconds.unwrap_or(USUAL_DIGEST_SECONDS);
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }

    /// Chats drop no repeats, so a try whose reply was lost is shown twice.
    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let Some(message) = Message::of(notices) else {
            return Ok(());
        };
        let id = batch_id(&Vec::from_iter(notices)).to_string();
        let request = http::Request::post(self.settings.url.whole()).header("idempotency-key", id);
        let body = self.layout.body(&message, notices.len());
        let reply = transport.send(json_request(request, &body)?).await?;
        expect_success(&reply, L::SERVICE)
    }

    /// Such an address can be checked only by posting to it.
    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        self.deliver(&[test_notice()], transport).await
    }
}

/// A notice that says that it is a test.
pub fn test_notice() -> Notice {
    let summary = "This is a test of the destination. There is no alert.";
    let versions = build::versions("test".to_owned(), "test", None);
    let mut judgement = build::judgement(Verdict::NotReproduced, "test", summary, versions, "test");
    judgement.class = Some("test".to_owned());
    let notice = Notice {
        job_id: format!("test-{}", Uuid::new_v4()),
        connector: "test".to_owned(),
        alert_id: "test".to_owned(),
        origin: Default::default(),
        judgement,
        decided_at: Utc::now(),
        is_retry: false,
    };
    notice.leaving_open()
}
