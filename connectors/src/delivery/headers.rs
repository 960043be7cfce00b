//! The `headers` that any destination may have, such as a proxy's key.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::{Origin, Url};

use super::error::DeliveryError;
use super::kind::Destination;
use super::notice::Notice;
use super::transport::{Reply, Request, Transport};

/// A destination whose requests carry more headers.
pub(crate) struct WithHeaders {
    destination: Box<dyn Destination>,
    headers: HeaderMap,
    origin: Option<Origin>,
}

impl WithHeaders {
    /// Reads the setting. Its message quotes no value, since one may be a secret.
    pub fn new(destination: Box<dyn Destination>, setting: Value) -> Result<Self, String> {
        let problem = "`headers` must be an object of header names and one-line values";
        Ok(Self {
            headers: header_map(setting).ok_or(problem)?,
            // An address may have words after a comma.
            origin: destination.address().split(',').next().and_then(origin_of),
            destination,
        })
    }

    fn over<'a>(&'a self, transport: &'a dyn Transport) -> AddingHeaders<'a> {
        AddingHeaders {
            wanted: self,
            transport,
        }
    }
}

fn header_map(setting: Value) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in serde_json::from_value::<BTreeMap<String, String>>(setting).ok()? {
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).ok()?, value);
    }
    Some(headers)
}

fn origin_of(url: &str) -> Option<Origin> {
    Some(Url::parse(url).ok()?.origin())
}

#[async_trait]
impl Destination for WithHeaders {
    fn address(&self) -> String {
        self.destination.address()
    }

    fn groups(&self) -> bool {
        self.destination.groups()
    }

    fn batch_size(&self) -> usize {
        self.destination.batch_size()
    }

    fn subject(&self, notice: &Notice) -> Option<String> {
        self.destination.subject(notice)
    }

    fn digest_period(&self) -> Option<Duration> {
        self.destination.digest_period()
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let transport = self.over(transport);
        self.destination.deliver(notices, &transport).await
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        self.destination.test(&self.over(transport)).await
    }
}

struct AddingHeaders<'a> {
    wanted: &'a WithHeaders,
    transport: &'a dyn Transport,
}

#[async_trait]
impl Transport for AddingHeaders<'_> {
    async fn send(&self, mut request: Request) -> Result<Reply, DeliveryError> {
        // A destination may also ask another host for a token, and that one must not see them.
        if origin_of(&request.uri().to_string()) == self.wanted.origin {
            request.headers_mut().extend(self.wanted.headers.clone());
        }
        self.transport.send(request).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::delivery::destination;
    use crate::testing::Script;

    #[tokio::test]
    async fn only_the_destination_s_own_origin_gets_the_headers() {
        let slack = destination(json!({"kind": "slack", "url": "https://chat.test/hook"}));
        let wanted = WithHeaders::new(slack.unwrap(), json!({"X-Key": "k"})).unwrap();
        let script = Script::new([(200, json!({})), (200, json!({}))]);
        for url in [
            "https://chat.test/other",
            "https://chat.test.evil.test/hook",
        ] {
            let request = http::Request::post(url).body(Vec::new()).unwrap();
            wanted.over(&script).send(request).await.unwrap();
        }
        let requests = script.requests();
        assert_eq!(requests[0].headers()["x-key"], "k");
        assert!(requests[1].headers().is_empty());
    }
}
