//! What the vendors' unit tests share: samples, a verdict to deliver, and a scripted transport.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use chrono::DateTime;
use sentinelsandbox_model::{LIMITATION, Verdict};
use serde_json::{Value, json};

use crate::delivery::{DeliveryError, Notice, Reply, Request, Transport};
use crate::intake::{Origin, Reading, Received};
use crate::vendor;

/// The text of the numbered file in `tests/samples/<folder>`.
pub fn sample(folder: &str, number: &str) -> String {
    let files = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/samples")
        .join(folder)
        .read_dir()
        .unwrap();
    let file = files
        .flatten()
        .find(|file| file.file_name().to_string_lossy().starts_with(number))
        .unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

/// The alerts that a connector of this kind reads in a body.
pub fn receive(kind: &str, body: impl ToString) -> Vec<Received> {
    vendor(kind)
        .unwrap()
        .receive(body.to_string().as_bytes(), &Reading::default())
        .unwrap()
}

/// The message with which a connector of this kind refuses a body.
pub fn refusal(kind: &str, body: impl ToString) -> String {
    vendor(kind)
        .unwrap()
        .receive(body.to_string().as_bytes(), &Reading::default())
        .unwrap_err()
        .0
}

/// The body's only alert, as JSON.
pub fn only_alert(kind: &str, body: impl ToString) -> Value {
    let all = receive(kind, body);
    assert_eq!(all.len(), 1);
    json!(all[0].alert)
}

/// A reproduced SQL injection, on its first try.
pub fn notice() -> Notice {
    let judgement = json!({
        "verdict": Verdict::Reproduced,
        "reason": "effect_observed",
        "class": "sqli",
        "summary": "It acted.",
        "missing": [],
        "trials": 1,
        "versions": {"policy": "1", "runner": "1"},
        "isolation": "embedded",
        "limitation": LIMITATION,
    });
    Notice {
        job_id: "job-1".to_owned(),
        connector: "waf".to_owned(),
        alert_id: "a1".to_owned(),
        origin: Origin::new(),
        judgement: serde_json::from_value(judgement).unwrap(),
        decided_at: DateTime::from_timestamp(1_780_477_622, 0).unwrap(),
        is_retry: false,
    }
}

/// Another job's notice, with this verdict and origin.
pub fn notice_of(job_id: &str, verdict: Verdict, origin: &[(&str, &str)]) -> Notice {
    let origin = origin
        .iter()
        .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
        .collect();
    let mut notice = Notice {
        job_id: job_id.to_owned(),
        origin,
        ..notice()
    };
    notice.judgement.verdict = verdict;
    notice
}

/// The reason of a failure that is not tried again.
pub fn permanent(outcome: Result<(), DeliveryError>) -> String {
    match outcome {
        Err(DeliveryError::Permanent(reason)) => reason,
        other => panic!("expected a permanent failure, and got {other:?}"),
    }
}

/// A transport that gives set replies in order, and keeps the requests. It opens no socket.
pub struct Script {
    replies: Mutex<VecDeque<(u16, Value)>>,
    requests: Mutex<Vec<Request>>,
}

impl Script {
    pub fn new(replies: impl IntoIterator<Item = (u16, Value)>) -> Self {
        Self {
            replies: Mutex::new(replies.into_iter().collect()),
            requests: Mutex::default(),
        }
    }

    /// Each request so far, as its method and target, and its JSON body or null.
    pub fn calls(&self) -> Vec<(String, Value)> {
        let call = |request: &Request| {
            let line = format!(
                "{} {}",
                request.method(),
                request.uri().path_and_query().unwrap()
            );
            (
                line,
                serde_json::from_slice(request.body()).unwrap_or_default(),
            )
        };
        self.requests.lock().unwrap().iter().map(call).collect()
    }

    pub fn requests(self) -> Vec<Request> {
        self.requests.into_inner().unwrap()
    }
}

#[async_trait]
impl Transport for Script {
    async fn send(&self, request: Request) -> Result<Reply, DeliveryError> {
        self.requests.lock().unwrap().push(request);
        let (status, body) = self
            .replies
            .lock()
            .unwrap()
            .pop_front()
            .expect("a reply for every request");
        Ok(http::Response::builder()
            .status(status)
            .body(body.to_string().into_bytes())?)
    }
}
