//! Posts each verdict to any receiver, signed as Standard Webhooks describes.

use async_trait::async_trait;
use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use uuid::Uuid;

use super::ocsf;
use crate::delivery::signing::{ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER};
use crate::delivery::{
    Address, DeliveryError, Destination, DestinationKind, Notice, Transport, expect_success,
    from_settings, json_request, test_event,
};

pub const KIND: DestinationKind = DestinationKind {
    name: "webhook",
    main_settings: &["url", "secret"],
    build: from_settings::<Receiver>,
};

/// The settings of a `webhook` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Receiver {
    url: Address,
    /// The `whsec_` secret that the receiver checks signatures with.
    #[serde(deserialize_with = "signing_key")]
    secret: SigningKey,
    #[serde(default)]
    format: Format,
}

/// The form in which a verdict is posted.
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    /// Our own object with flat keys.
    #[default]
    Event,
    /// An OCSF Detection Finding.
    Ocsf,
}

/// Reads the secret. It has its own message, because serde's would quote the value.
fn signing_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SigningKey, D::Error> {
    if let Ok(secret) = SecretString::deserialize(deserializer)
        && let Some(key) = SigningKey::parse(secret.expose_secret())
    {
        return Ok(key);
    }
    Err(D::Error::custom(
        "`secret` must be whsec_ and the base64 of 24 to 64 bytes",
    ))
}

#[async_trait]
impl Destination for Receiver {
    fn address(&self) -> String {
        self.url.origin()
    }

    /// The message's id is the same on every try, so the receiver can drop a repeat.
    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for notice in notices {
            let body = match self.format {
                Format::Event => notice.event(),
                Format::Ocsf => ocsf::finding(notice),
            };
            self.post(&notice.message_id(), &body, transport).await?;
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let id = format!("test-{}", Uuid::new_v4());
        self.post(&id, &test_event(), transport).await
    }
}

impl Receiver {
    async fn post(
        &self,
        id: &str,
        body: &Value,
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let timestamp = Utc::now().timestamp().to_string();
        let signature = self
            .secret
            .sign(id, &timestamp, body.to_string().as_bytes());
        let request = http::Request::post(self.url.whole())
            .header(ID_HEADER, id)
            .header(TIMESTAMP_HEADER, timestamp)
            .header(SIGNATURE_HEADER, signature);
        let reply = transport.send(json_request(request, body)?).await?;
        expect_success(&reply, "The webhook's receiver")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Script, notice, permanent};

    const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

    fn receiver(secret: &str, format: &str) -> Result<Box<dyn Destination>, String> {
        (KIND.build)(
            json!({"url": "https://soar.example/hook", "secret": secret, "format": format}),
        )
    }

    #[tokio::test]
    async fn either_format_is_signed_under_the_job_s_id() {
        for (format, key, value) in [
            ("event", "job_id", json!("job-1")),
            ("ocsf", "type_uid", json!(200_401)),
        ] {
            let script = Script::new([(204, Value::Null)]);
            receiver(SECRET, format)
                .unwrap()
                .deliver(&[notice()], &script)
                .await
                .unwrap();
            let (head, body) = script.requests().remove(0).into_parts();
            let [id, time, signature] = [ID_HEADER, TIMESTAMP_HEADER, SIGNATURE_HEADER]
                .map(|name| head.headers[name].to_str().unwrap());
            assert!(
                id == "job-1"
                    && SigningKey::parse(SECRET)
                        .unwrap()
                        .verifies(id, time, &body, signature)
            );
            assert_eq!(serde_json::from_slice::<Value>(&body).unwrap()[key], value);
        }
    }

    #[tokio::test]
    async fn a_wrong_secret_is_named_and_not_quoted() {
        let message = receiver("hunter2", "event").err().unwrap();
        assert!(
            message.contains("whsec_") && !message.contains("hunter2"),
            "{message}"
        );
        let outcome = receiver(SECRET, "event")
            .unwrap()
            .test(&Script::new([(401, Value::Null)]))
            .await;
        assert!(permanent(outcome).contains("credentials"));
    }
}
