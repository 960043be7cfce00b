//! The `elasticsearch_index` destination: a document for each verdict.

use async_trait::async_trait;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, ApiKey, BAD_KEY};
use crate::delivery::Segment;
use crate::delivery::{
    self, Address, DeliveryError, Destination, DestinationKind, Notice, Reply, Transport,
};

pub const KIND: DestinationKind = DestinationKind {
    name: "elasticsearch_index",
    main_settings: &["url", "api_key", "index"],
    build: delivery::from_settings::<Index>,
};

const SERVICE: &str = "Elasticsearch";
const NEEDS_PRIVILEGES: &str = "the API key needs `create_doc` and `auto_configure` on `index`";

/// The settings of an `elasticsearch_index` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Index {
    /// Elasticsearch's address, which is not Kibana's.
    url: Address,
    /// An API key with `create_doc` and `auto_configure` on the index.
    api_key: ApiKey,
    /// The index or data stream, such as `logs-sentinelsandbox.verdict-default`.
    /// The first verdict creates it.
    index: IndexName,
}

/// A name that Elasticsearch allows for an index.
#[derive(Deserialize)]
#[serde(try_from = "Segment")]
struct IndexName(Segment);

impl TryFrom<Segment> for IndexName {
    type Error = &'static str;

    fn try_from(name: Segment) -> Result<Self, Self::Error> {
        let is_refused =
            name.as_str().starts_with(['_', '-']) || name.as_str().contains(char::is_uppercase);
        if is_refused {
            Err("`index` must be in lower case, and start with a letter or digit")
        } else {
            Ok(Self(name))
        }
    }
}

impl Index {
    async fn send(
        &self,
        transport: &dyn Transport,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Reply, DeliveryError> {
        let request = self.api_key.request(method, self.url.join(path));
        transport.send(delivery::json_request(request, body)?).await
    }
}

#[async_trait]
impl Destination for Index {
    fn address(&self) -> String {
        format!("{}/{}", self.url.origin(), self.index.0)
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for notice in notices {
            let path = format!("/{}/_create/{}", self.index.0, notice.message_id());
            let reply = self
                .send(transport, Method::PUT, &path, &document(notice))
                .await?;
            // A conflict means that an earlier try got through.
            if reply.status() != StatusCode::CONFLICT && success(&reply)?["result"] != "created" {
                return Err(api::not_from(SERVICE));
            }
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let privileges = ["create_doc", "auto_configure"];
        let wanted =
            json!({"index": [{"names": [self.index.0.as_str()], "privileges": privileges}]});
        let path = "/_security/user/_has_privileges";
        let reply = self.send(transport, Method::POST, path, &wanted).await?;
        match success(&reply)?["has_all_requested"].as_bool() {
            Some(true) => Ok(()),
            Some(false) => Err(DeliveryError::Permanent(NEEDS_PRIVILEGES.to_owned())),
            None => Err(api::not_from(SERVICE)),
        }
    }
}

/// The document for a verdict.
///
/// The event's keys stay at the top, so that an alert raised on it is recognised as an echo.
pub fn document(notice: &Notice) -> Value {
    let mut document = notice.event();
    document["@timestamp"] = json!(notice.decided_at);
    document
}

/// The body of a successful reply.
fn success(reply: &Reply) -> Result<Value, DeliveryError> {
    let advice = [
        (
            400,
            "`url` may be Kibana's address, or the mapping of `index` may not fit a verdict",
        ),
        BAD_KEY,
        (403, NEEDS_PRIVILEGES),
        (
            404,
            "check `url`, and create `index` if the cluster creates none by itself",
        ),
    ];
    delivery::expect_success_or(reply, SERVICE, &advice)?;
    Ok(delivery::json_of(reply))
}
