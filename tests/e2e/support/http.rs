//! Calls to the gateway.

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder};
use sentinelsandbox_connectors::signing::SigningKey;
use serde_json::Value;

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub fn job_ids(&self) -> Vec<String> {
        let jobs = self.body["jobs"]
            .as_array()
            .unwrap_or_else(|| panic!("{}: {}", self.status, self.body));
        jobs.iter()
            .map(|job| job["id"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

#[expect(clippy::disallowed_methods, reason = "a test's own client")]
pub fn client_builder() -> ClientBuilder {
    Client::builder().no_proxy()
}

pub fn client() -> Client {
    client_builder().tls_certs_only([]).build().unwrap()
}

pub async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer {
        status,
        headers,
        body: serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default(),
    }
}

/// Signs a request as a sender would, under a new delivery id.
pub fn signed(request: RequestBuilder, secret: &str, body: &str) -> RequestBuilder {
    signed_as(
        request,
        secret,
        body,
        &uuid::Uuid::new_v4().to_string(),
        chrono::Utc::now().timestamp(),
    )
}

pub fn signed_as(
    request: RequestBuilder,
    secret: &str,
    body: &str,
    id: &str,
    timestamp: i64,
) -> RequestBuilder {
    let signature =
        SigningKey::parse(secret)
            .unwrap()
            .sign(id, &timestamp.to_string(), body.as_bytes());
    request
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp)
        .header("webhook-signature", signature)
        .body(body.to_owned())
}
