//! A receiver that follows Standard Webhooks: it checks signature and time, and drops a repeated id.

use std::collections::BTreeMap;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use wiremock::{Request, ResponseTemplate};

use super::{ATTACK_QUERY, StandIn, goes_round_the_loop, header};

const KEY: &[u8] = b"0123456789abcdef0123456789abcdef";
const TOLERANCE_SECONDS: u64 = 300;

struct Receiver {
    format: &'static str,
    /// JSON pointers to what a message in that format must have.
    required: &'static [&'static str],
    messages: Mutex<BTreeMap<String, String>>,
}

/// Shares no code with the product's signing, so that a fault there cannot cancel out.
fn is_authentic(request: &Request) -> bool {
    let (id, time) = (
        header(request, "webhook-id"),
        header(request, "webhook-timestamp"),
    );
    let mut mac = Hmac::<Sha256>::new_from_slice(KEY).unwrap();
    mac.update(&[id.as_bytes(), time.as_bytes(), &request.body].join(&b'.'));
    let expected = format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()));
    let is_fresh = time
        .parse()
        .is_ok_and(|time| chrono::Utc::now().timestamp().abs_diff(time) <= TOLERANCE_SECONDS);
    is_fresh
        && !id.contains('.')
        && header(request, "webhook-signature")
            .split(' ')
            .any(|offered| offered == expected)
}

impl StandIn for Receiver {
    fn connector_kind(&self) -> &'static str {
        "generic"
    }

    fn webhook(&self, n: usize) -> Value {
        json!({"id": n, "request": {"method": "GET", "path": "/p", "query": ATTACK_QUERY}})
    }

    fn destination(&self, url: &str) -> Value {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(KEY));
        json!({"kind": "webhook", "url": format!("{url}/verdicts"), "secret": secret, "format": self.format})
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        let message: Value = request.body_json().unwrap_or_default();
        ResponseTemplate::new(match (request.method.as_str(), request.url.path()) {
            _ if !is_authentic(request) => 401,
            ("POST", "/verdicts") if message["test"] == true => 204,
            ("POST", "/verdicts")
                if self
                    .required
                    .iter()
                    .all(|pointer| message.pointer(pointer).is_some()) =>
            {
                self.messages.lock().unwrap().insert(
                    header(request, "webhook-id").to_owned(),
                    message.to_string(),
                );
                204
            }
            _ => 400,
        })
    }

    fn shown(&self) -> Vec<String> {
        self.messages.lock().unwrap().values().cloned().collect()
    }

    fn survives_a_lost_reply(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_generic_alert_goes_round_the_loop() {
    let required = &["/job_id", "/verdict", "/limitation"];
    goes_round_the_loop(Receiver {
        format: "event",
        required,
        messages: Mutex::default(),
    })
    .await;
}

#[tokio::test]
async fn a_generic_alert_goes_round_the_loop_as_an_ocsf_finding() {
    let required = &[
        "/activity_id",
        "/category_uid",
        "/class_uid",
        "/type_uid",
        "/severity_id",
        "/time",
        "/finding_info/uid",
        "/finding_info/title",
        "/metadata/version",
        "/metadata/product/vendor_name",
    ];
    goes_round_the_loop(Receiver {
        format: "ocsf",
        required,
        messages: Mutex::default(),
    })
    .await;
}
