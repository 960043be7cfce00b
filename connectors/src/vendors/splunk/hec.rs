//! Writes each verdict as one event, many to a request, to Splunk's HTTP Event Collector.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::delivery::{
    Address, DeliveryError, Destination, DestinationKind, Notice, Reply, Transport, expect_success,
    from_settings, json_of,
};
use crate::record::JsonFields;
use crate::record::echo::PRODUCT;

pub const KIND: DestinationKind = DestinationKind {
    name: "splunk_hec",
    main_settings: &["url", "token"],
    build: from_settings::<Collector>,
};

/// Events are about 1 kB each, and the smallest limit on a request is 1 MB.
const EVENTS_PER_REQUEST: usize = 100;
const SERVICE: &str = "Splunk's event collector";
const BASE_PATH: &str = "/services/collector";
/// The pause before each poll for an acknowledgement. A longer wait is left to the caller's next
/// try.
const POLL_PAUSES_MS: [u64; 7] = [0, 100, 200, 400, 800, 1600, 3200];
/// How long an event may go unacknowledged before it counts as lost, and is sent again.
const ACK_TIMEOUT: Duration = Duration::from_secs(300);
/// The codes that a good token gets when it sends nothing: no data, no event and a blank event.
const NOTHING_TO_INDEX: [u64; 3] = [5, 12, 13];
/// An acknowledgement id that no event has. A test that asked after a real one would use it up.
const UNUSED_ACK_ID: u64 = i32::MAX as u64;

/// The settings of a `splunk_hec` destination, and the events that it is waiting on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Collector {
    /// The collector's address, with or without its path.
    url: Address,
    token: SecretString,
    /// The index to write to. By default the token's own.
    index: Option<String>,
    sourcetype: Option<String>,
    /// Whether to wait until Splunk says that it has indexed each event.
    #[serde(default)]
    acknowledge: bool,
    /// The channel on which Splunk numbers our events.
    #[serde(skip, default = "Uuid::new_v4")]
    channel: Uuid,
    /// Each message that Splunk has taken in a try that did not succeed, so that the next try does
    /// not send it again.
    #[serde(skip)]
    taken: Mutex<HashMap<String, Taken>>,
}

/// An event that Splunk has taken.
#[derive(Clone, Copy)]
struct Taken {
    /// The acknowledgement that is still to come, if any is.
    ack_id: Option<u64>,
    sent_at: Instant,
}

#[async_trait]
impl Destination for Collector {
    fn address(&self) -> String {
        self.url.origin()
    }

    fn batch_size(&self) -> usize {
        EVENTS_PER_REQUEST
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let unsent = self.unsent(notices).await;
        for batch in unsent.chunks(EVENTS_PER_REQUEST) {
            self.send(batch, transport).await?;
        }
        for ack_id in self.awaited_ack_ids(notices).await {
            self.await_indexing(ack_id, transport).await?;
            // Splunk says it only once, and the request's other events may be in other tries.
            for taken in self.taken.lock().await.values_mut() {
                taken.ack_id.take_if(|awaited| *awaited == ack_id);
            }
        }
        let mut taken = self.taken.lock().await;
        for notice in notices {
            taken.remove(&notice.message_id());
        }
        Ok(())
    }

    /// The health endpoint takes no token, so this sends a blank event, which is never indexed.
    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let reply = self
            .post("event", self.envelope(json!("")).to_string(), transport)
            .await?;
        if !code_of(&reply).is_some_and(|code| NOTHING_TO_INDEX.contains(&code)) {
            expect_accepted(&reply)?;
        }
        if self.acknowledge {
            self.is_indexed(UNUSED_ACK_ID, transport).await?;
        }
        Ok(())
    }
}

impl Collector {
    /// The notices whose events Splunk has not taken, or took too long ago.
    async fn unsent<'a>(&self, notices: &'a [Notice]) -> Vec<&'a Notice> {
        let mut taken = self.taken.lock().await;
        taken.retain(|_, taken| taken.sent_at.elapsed() < ACK_TIMEOUT);
        let is_unsent = |notice: &&Notice| !taken.contains_key(&notice.message_id());
        notices.iter().filter(is_unsent).collect()
    }

    async fn awaited_ack_ids(&self, notices: &[Notice]) -> BTreeSet<u64> {
        let taken = self.taken.lock().await;
        let awaited = |notice: &Notice| taken.get(&notice.message_id())?.ack_id;
        notices.iter().filter_map(awaited).collect()
    }

    /// Sends events in one request, and notes those that Splunk takes.
    async fn send(
        &self,
        batch: &[&Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let mut lines = Vec::new();
        for notice in batch {
            let mut envelope = self.envelope(notice.event());
            envelope["time"] = notice.decided_at.timestamp().into();
            lines.push(envelope.to_string());
        }
        let reply = self.post("event", lines.join("\n"), transport).await?;
        let answer = json_of(&reply);
        let number = |name| JsonFields(&answer).text(name)?.parse::<u64>().ok();
        let outcome = expect_accepted(&reply);
        let count = match outcome {
            Ok(()) => batch.len(),
            // Splunk indexes the events that come before a bad one.
            Err(_) => number("invalid-event-number").unwrap_or(0) as usize,
        };
        let taken = Taken {
            ack_id: number("ackId").filter(|_| self.acknowledge),
            sent_at: Instant::now(),
        };
        let ids = batch.iter().take(count).map(|notice| notice.message_id());
        self.taken.lock().await.extend(ids.map(|id| (id, taken)));
        outcome
    }

    async fn await_indexing(
        &self,
        ack_id: u64,
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for pause in POLL_PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            let is_awaited = |taken: &Taken| taken.ack_id == Some(ack_id);
            let has_come = !self.taken.lock().await.values().any(is_awaited);
            if has_come || self.is_indexed(ack_id, transport).await? {
                return Ok(());
            }
        }
        Err(DeliveryError::retry(format!(
            "{SERVICE} took the event, and has not yet acknowledged it"
        )))
    }

    async fn is_indexed(
        &self,
        ack_id: u64,
        transport: &dyn Transport,
    ) -> Result<bool, DeliveryError> {
        let reply = self
            .post("ack", json!({"acks": [ack_id]}).to_string(), transport)
            .await?;
        if let Some(acks) = json_of(&reply).get("acks") {
            return Ok(acks[ack_id.to_string()] == true);
        }
        expect_accepted(&reply)?;
        Ok(false)
    }

    fn envelope(&self, event: Value) -> Value {
        let sourcetype = self
            .sourcetype
            .as_deref()
            .unwrap_or("sentinelsandbox:verdict");
        let mut envelope = json!({"event": event, "source": PRODUCT, "sourcetype": sourcetype});
        if let Some(index) = &self.index {
            envelope["index"] = json!(index);
        }
        envelope
    }

    async fn post(
        &self,
        endpoint: &str,
        body: String,
        transport: &dyn Transport,
    ) -> Result<Reply, DeliveryError> {
        // Admins paste the collector's whole URL as often as its base.
        let given = self.url.join("");
        let base = &given[..given.find(BASE_PATH).unwrap_or(given.len())];
        let authorization = format!("Splunk {}", self.token.expose_secret());
        let mut request = http::Request::post(format!("{base}{BASE_PATH}/{endpoint}"))
            .header("authorization", authorization)
            .header("content-type", "application/json");
        if self.acknowledge {
            request = request.header("x-splunk-request-channel", self.channel.to_string());
        }
        transport.send(request.body(body.into_bytes())?).await
    }
}

fn code_of(reply: &Reply) -> Option<u64> {
    json_of(reply)["code"].as_u64()
}

/// Classifies a reply by its body's code, which can name a loss even under a 200.
fn expect_accepted(reply: &Reply) -> Result<(), DeliveryError> {
    let Some(code) = code_of(reply) else {
        expect_success(reply, SERVICE)?;
        return Err(DeliveryError::Permanent(format!(
            "the reply is not from {SERVICE}: check the URL and its port"
        )));
    };
    let cause = match code {
        // These mean success, though the last two warn that a queue is filling.
        0 | 17 | 24 | 25 => return expect_success(reply, SERVICE),
        8 | 9 | 18..=20 | 23 | 26 | 27 => {
            let after = match expect_success(reply, SERVICE) {
                Err(DeliveryError::Retry { after, .. }) => after,
                _ => None,
            };
            return Err(DeliveryError::Retry {
                reason: format!("{SERVICE} is busy or unhealthy (code {code})"),
                after,
            });
        }
        1 | 22 => "the token is disabled",
        2..=4 | 21 => "the token is not valid",
        5 | 6 | 12 | 13 | 15 => "it could not read the event",
        7 => "the index does not exist, or the token may not write to it",
        10 | 28 => "the token demands acknowledgement: set `acknowledge` to true",
        11 => "it does not accept the acknowledgement channel",
        14 => "the token has acknowledgement turned off: set `acknowledge` to false",
        _ => {
            expect_success(reply, SERVICE)?;
            "it did not report success"
        }
    };
    Err(DeliveryError::Permanent(format!(
        "{SERVICE} refused: {cause} (code {code})"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Script, notice, permanent};

    fn collector(acknowledge: bool) -> Box<dyn Destination> {
        let url = "https://hec.example:8088/services/collector/event";
        (KIND.build)(json!({"url": url, "token": "t", "index": "waf", "acknowledge": acknowledge}))
            .unwrap()
    }

    async fn outcome(status: u16, body: Value) -> Result<(), DeliveryError> {
        collector(false)
            .deliver(&[notice()], &Script::new([(status, body)]))
            .await
    }

    #[tokio::test]
    async fn a_verdict_is_one_event_in_an_envelope_of_known_keys() {
        let script = Script::new([(200, json!({"code": 0}))]);
        collector(false)
            .deliver(&[notice()], &script)
            .await
            .unwrap();
        let request = script.requests().remove(0);
        assert_eq!(
            request.uri(),
            "https://hec.example:8088/services/collector/event"
        );
        assert_eq!(request.headers()["authorization"], "Splunk t");
        let expected = json!({
            "event": notice().event(), "time": 1_780_477_622, "index": "waf",
            "source": "sentinelsandbox", "sourcetype": "sentinelsandbox:verdict",
        });
        assert_eq!(
            serde_json::from_slice::<Value>(request.body()).unwrap(),
            expected
        );
    }

    #[tokio::test]
    async fn the_body_s_code_decides() {
        assert_eq!(outcome(200, json!({"code": 24})).await, Ok(()));
        for (status, body) in [
            (503, json!({"code": 9})),
            (429, json!({"code": 26})),
            (502, json!("<html>")),
        ] {
            assert!(matches!(
                outcome(status, body).await,
                Err(DeliveryError::Retry { .. })
            ));
        }
        for (status, body, cause) in [
            (
                403,
                json!({"code": 4, "text": "hunter2"}),
                "token is not valid",
            ),
            (400, json!({"code": 7}), "index"),
            (400, json!({"code": 28}), "`acknowledge` to true"),
            (200, json!({"code": 6}), "could not read"),
            (200, json!("<html>hunter2"), "port"),
            (303, json!("<html>"), "redirect"),
        ] {
            let reason = permanent(outcome(status, body).await);
            assert!(
                reason.contains(cause) && !reason.contains("hunter2"),
                "{reason}"
            );
        }
    }

    #[tokio::test]
    async fn a_retry_asks_for_the_acknowledgement_and_does_not_send_again() {
        let acks = |is_indexed: bool| (200, json!({"acks": {"3": is_indexed}}));
        let script = Script::new([
            (200, json!({"code": 0, "ackId": 3})),
            acks(false),
            (503, Value::Null),
            acks(true),
        ]);
        let collector = collector(true);
        assert!(matches!(
            collector.deliver(&[notice()], &script).await,
            Err(DeliveryError::Retry { .. })
        ));
        collector.deliver(&[notice()], &script).await.unwrap();
        let requests = script.requests();
        for poll in &requests[1..] {
            assert_eq!(
                (poll.uri().path(), &poll.body()[..]),
                ("/services/collector/ack", &br#"{"acks":[3]}"#[..])
            );
            assert_eq!(
                poll.headers()["x-splunk-request-channel"],
                requests[0].headers()["x-splunk-request-channel"]
            );
        }
    }

    #[tokio::test]
    async fn a_test_passes_on_a_blank_event_and_names_a_wrong_setting() {
        let blank = || (400, json!({"code": 13}));
        assert_eq!(collector(false).test(&Script::new([blank()])).await, Ok(()));
        assert!(
            permanent(
                collector(false)
                    .test(&Script::new([(403, json!({"code": 1}))]))
                    .await
            )
            .contains("disabled")
        );
        let no_acks = Script::new([blank(), (400, json!({"code": 14}))]);
        assert!(permanent(collector(true).test(&no_acks).await).contains("`acknowledge` to false"));
    }
}
