//! Starts a Shuffle workflow with each verdict, through its webhook trigger.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use crate::delivery::{
    Address, DeliveryError, Destination, DestinationKind, Notice, Transport, expect_success_or,
    from_settings, json_request, test_event,
};

pub const KIND: DestinationKind = DestinationKind {
    name: "shuffle_webhook",
    main_settings: &["url"],
    build: from_settings::<Trigger>,
};

/// The cause of each status with which Shuffle refuses a hook.
const ADVICE: [(u16, &str); 3] = [
    (400, "the hook is unknown or stopped, or has no workflow"),
    (
        401,
        "the URL must end in webhook_<uuid>, and `headers` must match the hook's, \
         whose values can hold no colon",
    ),
    (404, "the URL's path must be /api/v1/hooks/webhook_<uuid>"),
];

/// The settings of a `shuffle_webhook` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trigger {
    url: Address,
}

#[async_trait]
impl Destination for Trigger {
    /// The URL's path is left out, because the hook's id in it is its password.
    fn address(&self) -> String {
        self.url.origin()
    }

    /// Shuffle drops no repeats. A workflow can tell one by its `message_id`.
    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for notice in notices {
            self.start(&notice.event(), transport).await?;
        }
        Ok(())
    }

    /// A hook can be checked only by starting its workflow.
    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        self.start(&test_event(), transport).await
    }
}

impl Trigger {
    async fn start(
        &self,
        argument: &Value,
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let request = http::Request::post(self.url.whole());
        let reply = transport.send(json_request(request, argument)?).await?;
        // Only the status counts. The body is the workflow's result, or what the hook's owner
        // chose.
        expect_success_or(&reply, "Shuffle", &ADVICE)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Script, notice, permanent};

    fn trigger(headers: Value) -> Result<Box<dyn Destination>, String> {
        let url = "https://shuffle.example/api/v1/hooks/webhook_1";
        crate::delivery::destination(json!({"kind": KIND.name, "url": url, "headers": headers}))
    }

    #[tokio::test]
    async fn a_verdict_goes_with_the_hook_s_headers_and_any_200_will_do() {
        let script = Script::new([(200, json!("thanks"))]);
        trigger(json!({"X-Key": "k"}))
            .unwrap()
            .deliver(&[notice()], &script)
            .await
            .unwrap();
        let request = script.requests().remove(0);
        assert_eq!(request.headers()["x-key"], "k");
        assert_eq!(request.body(), notice().event().to_string().as_bytes());
    }

    #[tokio::test]
    async fn a_refusal_is_explained_and_a_failed_start_is_tried_again() {
        let trigger = trigger(json!({})).unwrap();
        for (status, cause) in [
            (400, "stopped"),
            (401, "`headers`"),
            (404, "/api/v1/hooks/"),
        ] {
            assert!(
                permanent(trigger.test(&Script::new([(status, Value::Null)])).await)
                    .contains(cause)
            );
        }
        assert!(matches!(
            trigger.test(&Script::new([(500, Value::Null)])).await,
            Err(DeliveryError::Retry { .. })
        ));
    }

    #[test]
    fn bad_headers_are_refused_without_being_quoted() {
        for headers in [
            json!("X-Key: hunter2"),
            json!({"X-Key": "hunter2\n"}),
            json!({"X Key": "hunter2"}),
        ] {
            let message = trigger(headers).err().unwrap();
            assert!(
                message.contains("`headers`") && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
