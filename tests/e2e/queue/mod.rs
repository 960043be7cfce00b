//! A team at work on its queue: bulk work, suppressions, destinations and reports.

mod browser;
mod destinations;
mod reports;
mod work;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::{HOST, percent_encoded};
use crate::support::http::{Answer, send};
use crate::support::product::{Connector, Installation, Server};

const ATTACK: &str = "1' OR '1'='1";
const HARMLESS: &str = "O'Brien";
/// It has no effect, and is not data either.
const DOUBTFUL: &str = "frobnicate(a, b)";

/// A gateway with one connector, named `waf`.
struct Team {
    installation: Installation,
    connector: Connector,
    gateway: Server,
}

impl Team {
    fn new() -> Self {
        Self::of(Installation::embedded())
    }

    fn of(installation: Installation) -> Self {
        Self {
            connector: installation.add_connector("waf", "generic", &[]),
            gateway: installation.serve(),
            installation,
        }
    }

    /// Sends alerts, waits for their verdicts, and returns their jobs' ids.
    async fn judge(&self, alerts: &[Value]) -> Vec<String> {
        let answer = self.gateway.post(&self.connector, &json!(alerts)).await;
        let ids = answer.job_ids();
        for id in &ids {
            self.gateway.job_when(id, "/state", "done").await;
        }
        ids
    }

    async fn get(&self, path: &str) -> Value {
        send(self.gateway.as_admin(Method::GET, path)).await.body
    }

    async fn download(&self, path: &str) -> String {
        let response = self.gateway.as_admin(Method::GET, path).send().await;
        response
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        let request = self.gateway.as_admin(Method::POST, path);
        send(request.body(body.to_string())).await
    }

    /// The sender's ids of the alerts that a query finds, the most urgent first.
    async fn listed(&self, query: &str) -> Vec<String> {
        let page = self.get(&format!("/v1/jobs?order=urgent&{query}")).await;
        let jobs = page["jobs"].as_array().unwrap_or_else(|| panic!("{page}"));
        let id_of = |job: &Value| job["alert"]["id"].as_str().unwrap().to_owned();
        jobs.iter().map(id_of).collect()
    }
}

/// An alert on which two rules fired, at one parameter of a post.
fn alert(id: &str, parameter: &str, value: &str) -> Value {
    let place = format!("ARGS:{parameter}");
    let fired = ["942100", "942430"].map(|id| json!({"id": id, "name": "SQL", "matched": place}));
    json!({
        "id": id,
        "time": "2026-03-05T14:07:09Z",
        "source_ip": "192.0.2.7",
        "status": 200,
        "blocked": false,
        "rule": {"id": "942100", "class": "sqli", "matched": place, "fired": fired},
        "request": {
            "method": "GET",
            "path": format!("/posts/{}", id.len()),
            "query": format!("{parameter}={}", percent_encoded(value)),
            "headers": [["Host", HOST]],
            "body": "",
        },
    })
}

fn with(mut alert: Value, key: &str, value: impl Into<Value>) -> Value {
    alert[key] = value.into();
    alert
}
