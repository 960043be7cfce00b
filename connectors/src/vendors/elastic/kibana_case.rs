//! The `kibana_case` destination: a comment for each batch, on one case.

use async_trait::async_trait;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, ApiKey, Kibana, RouteAdvice};
use crate::delivery::Segment;
use crate::delivery::annotation;
use crate::delivery::{
    self, Address, DeliveryError, Destination, DestinationKind, Notice, Transport,
};
use crate::record::JsonFields;

pub const KIND: DestinationKind = DestinationKind {
    name: "kibana_case",
    main_settings: &["url", "api_key", "case_id"],
    build: delivery::from_settings::<KibanaCase>,
};

const CASES: RouteAdvice = RouteAdvice {
    forbidden: "the API key needs Kibana's Security Cases privilege in this space",
    absent: "check `url`, `space` and `case_id`",
};
/// Kibana's name for the Security app, as the owner of a case.
const OWNER: &str = "securitySolution";
/// The comments on a page. A page of the longest ones must stay under the cap on replies.
const PAGE: usize = 20;
/// The most entries that Kibana lets a case have. It refuses to page past them.
const MOST_COMMENTS: usize = 10_000;

/// The settings of a `kibana_case` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KibanaCase {
    /// Kibana's address, with its base path if it has one, and without `/s/SPACE`.
    url: Address,
    /// An API key that may read Security cases and comment on them.
    api_key: ApiKey,
    /// The id of the Security case that takes the comments: the last part of its address.
    case_id: Segment,
    /// The case's space. By default the default space.
    space: Option<Segment>,
}

impl KibanaCase {
    /// Calls the case's route, or one that lies `below` it.
    async fn call(
        &self,
        transport: &dyn Transport,
        method: Method,
        below: &str,
        body: Option<Value>,
    ) -> Result<Value, DeliveryError> {
        let kibana = Kibana {
            url: &self.url,
            api_key: &self.api_key,
            space: self.space.as_ref(),
            transport,
        };
        let path = format!("/api/cases/{}{below}", self.case_id);
        kibana.call(method, &path, body, &CASES).await
    }

    /// Whether an earlier try has left this batch's comment on the case.
    async fn has_comment(
        &self,
        transport: &dyn Transport,
        batch_id: &str,
    ) -> Result<bool, DeliveryError> {
        for page in 1..=MOST_COMMENTS / PAGE {
            let newest_first = format!("/comments/_find?sortOrder=desc&perPage={PAGE}&page={page}");
            let found = self
                .call(transport, Method::GET, &newest_first, None)
                .await?;
            let comments = found["comments"]
                .as_array()
                .ok_or_else(|| api::not_from("Kibana"))?;
            let mut texts = comments
                .iter()
                .filter_map(|comment| JsonFields(comment).text("comment"));
            if texts.any(|text| text.contains(batch_id)) {
                return Ok(true);
            }
            if comments.len() < PAGE {
                break;
            }
        }
        Ok(false)
    }
}

#[async_trait]
impl Destination for KibanaCase {
    fn address(&self) -> String {
        format!("{}, case {}", self.url.origin(), self.case_id)
    }

    fn groups(&self) -> bool {
        true
    }

    /// Each comment raises the case's version, and Kibana refuses the second of two at once.
    fn subject(&self, _: &Notice) -> Option<String> {
        Some(self.case_id.to_string())
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let batch: Vec<_> = notices.iter().collect();
        let is_retry = notices.iter().any(|notice| notice.is_retry);
        let batch_id = annotation::batch_id(&batch).to_string();
        if is_retry && self.has_comment(transport, &batch_id).await? {
            return Ok(());
        }
        let text = annotation::batch_comment(&batch, |line| format!("{line}\n\n"));
        let comment = json!({"type": "user", "owner": OWNER, "comment": text.trim_end()});
        let case = self
            .call(transport, Method::POST, "/comments", Some(comment))
            .await?;
        if case["id"].is_string() {
            Ok(())
        } else {
            Err(api::not_from("Kibana"))
        }
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let case = self.call(transport, Method::GET, "", None).await?;
        match case["owner"].as_str() {
            Some(OWNER) => Ok(()),
            Some(_) => Err(DeliveryError::Permanent(
                "`case_id` names a case of another app than Security".to_owned(),
            )),
            None => Err(api::not_from("Kibana")),
        }
    }
}
