//! The `kibana_case` destination: a comment for each batch, on one case.

use async_trait::async_trait;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, Advice, ApiKey, Kibana};
use crate::annotation;
use crate::delivery::{self, Address, Destination, Failure, Kind, Notice, Transport};
use crate::fields::Fields;
use crate::segment::Segment;

pub const KIND: Kind = Kind {
    name: "kibana_case",
    main_settings: &["url", "api_key", "case_id"],
    build: delivery::from_settings::<KibanaCase>,
};

const CASES: Advice = Advice {
    forbidden: "the API key needs Kibana's Security Cases privilege in this space",
    absent: "check `url`, `space` and `case_id`",
};
const OWNER: &str = "securitySolution";
/// Few enough that a page of the longest comments stays under the cap on replies.
const PAGE: usize = 20;
/// Kibana lets a case have no more entries, and refuses to page past them.
const MOST_COMMENTS: usize = 10_000;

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
    async fn call(
        &self,
        transport: &dyn Transport,
        method: Method,
        below: &str,
        body: Option<Value>,
    ) -> Result<Value, Failure> {
        let kibana = Kibana {
            url: &self.url,
            api_key: &self.api_key,
            space: self.space.as_ref(),
            transport,
        };
        kibana
            .call(
                method,
                &format!("/api/cases/{}{below}", self.case_id),
                body,
                &CASES,
            )
            .await
    }

    async fn has_comment(
        &self,
        transport: &dyn Transport,
        batch_id: &str,
    ) -> Result<bool, Failure> {
        for page in 1..=MOST_COMMENTS / PAGE {
            let newest_first = format!("/comments/_find?sortOrder=desc&perPage={PAGE}&page={page}");
            let found = self
                .call(transport, Method::GET, &newest_first, None)
                .await?;
            let comments = found["comments"]
                .as_array()
                .ok_or_else(|| api::not_from("Kibana"))?;
            if comments
                .iter()
                .filter_map(|comment| Fields(comment).text("comment"))
                .any(|text| text.contains(batch_id))
            {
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

    async fn deliver(&self, notices: &[Notice], transport: &dyn Transport) -> Result<(), Failure> {
        let batch: Vec<_> = notices.iter().collect();
        let is_retry = notices.iter().any(|notice| notice.is_retry);
        if is_retry
            && self
                .has_comment(transport, &annotation::batch_id(&batch).to_string())
                .await?
        {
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

    async fn test(&self, transport: &dyn Transport) -> Result<(), Failure> {
        match self.call(transport, Method::GET, "", None).await?["owner"].as_str() {
            Some(OWNER) => Ok(()),
            Some(_) => Err(Failure::Permanent(
                "`case_id` names a case of another app than Security".to_owned(),
            )),
            None => Err(api::not_from("Kibana")),
        }
    }
}
