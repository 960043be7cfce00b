//! Authorised calls to Kibana and Elasticsearch.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::request::Builder;
use http::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use crate::delivery::Segment;
use crate::delivery::{self, Address, DeliveryError, Transport};

/// The status with which either service refuses an API key, and its cause.
pub const BAD_KEY: (u16, &str) = (401, "`api_key` is wrong, expired or revoked");

/// An API key, in the encoded form that Kibana shows or as `id:key`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ApiKey(SecretString);

impl ApiKey {
    /// The start of a request that carries this key.
    pub fn request(&self, method: Method, url: String) -> Builder {
        let key = self.0.expose_secret().trim();
        let encoded = if key.contains(':') {
            BASE64_STANDARD.encode(key)
        } else {
            key.to_owned()
        };
        http::Request::builder()
            .method(method)
            .uri(url)
            .header("authorization", format!("ApiKey {encoded}"))
    }
}

/// One space of one Kibana.
pub struct Kibana<'a> {
    pub url: &'a Address,
    pub api_key: &'a ApiKey,
    pub space: Option<&'a Segment>,
    pub transport: &'a dyn Transport,
}

/// What to tell the admin if a group of Kibana's routes is forbidden or absent.
pub struct RouteAdvice {
    pub forbidden: &'static str,
    pub absent: &'static str,
}

impl Kibana<'_> {
    /// Calls a route of this space, and gives the body of a successful reply.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
        advice: &RouteAdvice,
    ) -> Result<Value, DeliveryError> {
        let url = match self.space {
            Some(space) if space.as_str() != "default" => {
                self.url.join(&format!("/s/{space}{path}"))
            }
            _ => self.url.join(path),
        };
        let request = self.api_key.request(method, url).header("kbn-xsrf", "true");
        let request = match body {
            Some(body) => delivery::json_request(request, &body)?,
            None => request.body(Vec::new())?,
        };
        let reply = self.transport.send(request).await?;
        if reply.status() == StatusCode::CONFLICT {
            return Err(edited_meanwhile());
        }
        delivery::expect_success_or(
            &reply,
            "Kibana",
            &[BAD_KEY, (403, advice.forbidden), (404, advice.absent)],
        )?;
        Ok(delivery::json_of(&reply))
    }
}

/// The error for a change that lost to someone else's.
pub fn edited_meanwhile() -> DeliveryError {
    DeliveryError::retry(
        "Kibana could not save the change, as someone else was editing the same thing",
    )
}

/// The error for a reply of the wrong shape. A login page or another service can answer 200 too.
pub fn not_from(service: &str) -> DeliveryError {
    DeliveryError::Permanent(format!(
        "the reply is not one that {service} gives: check `url`"
    ))
}
