//! A Shuffle workflow's webhook trigger.

use std::sync::Mutex;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::{ATTACK_QUERY, StandIn, goes_round_the_loop, header, reply};

const HOOK: &str = "webhook_3c1d7f52-9b04-4e6a-8d21-5f7a0c94be38";
const KEY: &str = "the hook's key";

#[derive(Default)]
struct Trigger {
    executions: Mutex<Vec<Value>>,
}

impl StandIn for Trigger {
    fn connector_kind(&self) -> &'static str {
        "shuffle"
    }

    fn webhook(&self, n: usize) -> Value {
        let input =
            json!({"id": format!("waf-{n}"), "method": "GET", "url": format!("/p?{ATTACK_QUERY}")});
        json!({"source": "shuffle", "execution_id": format!("execution-{n}"), "alert": input.to_string()})
    }

    fn destination(&self, url: &str) -> Value {
        json!({"kind": "shuffle_webhook", "url": format!("{url}/api/v1/hooks/{HOOK}"), "headers": {"X-Key": KEY}})
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        let status = match request.url.path().strip_prefix("/api/v1/hooks/") {
            None => 404,
            Some(hook) if hook.len() != HOOK.len() => 401,
            Some(hook) if hook != HOOK => 400,
            Some(_) if header(request, "x-key") != KEY => 401,
            Some(_) => {
                self.executions
                    .lock()
                    .unwrap()
                    .push(request.body_json().unwrap_or_default());
                return ResponseTemplate::new(200)
                    .set_body_string("whatever the hook's owner typed");
            }
        };
        reply(status, json!({"success": false}))
    }

    /// The workflow passes on what has a verdict.
    fn shown(&self) -> Vec<String> {
        let executions = self.executions.lock().unwrap();
        executions
            .iter()
            .filter(|argument| argument["verdict"].is_string())
            .map(Value::to_string)
            .collect()
    }

    fn survives_a_lost_reply(&self) -> bool {
        false
    }
}

#[tokio::test]
async fn a_shuffle_alert_goes_round_the_loop() {
    goes_round_the_loop(Trigger::default()).await;
}
