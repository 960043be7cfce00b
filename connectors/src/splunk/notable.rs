//! Comments on the notable event in Splunk Enterprise Security, and closes a cleared one if an admin opts in.

use std::sync::LazyLock;

use async_trait::async_trait;
use regex::Regex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{EVENT_ID, SHARES_NOTABLE};
use crate::delivery::{
    Address, Destination, Failure, Kind, Notice, Transport, expect_success, from_settings, json_of,
};
use crate::fields::Fields;

pub const KIND: Kind = Kind {
    name: "splunk_notable",
    main_settings: &["url", "token"],
    build: from_settings::<IncidentReview>,
};

const SERVICE: &str = "Splunk Enterprise Security";
const CAPABILITY: &str = "edit_notable_events";
const STOCK_CLOSED_STATUS: u32 = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IncidentReview {
    url: Address,
    token: SecretString,
    #[serde(default)]
    close_cleared: bool,
    closed_status: Option<u32>,
}

/// The id comes from an alert and goes into a search, so nothing but its exact shape passes.
pub fn is_event_id(id: &str) -> bool {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}@@notable@@[[:xdigit:]]{32}$",
        )
        .expect("a valid pattern")
    });
    SHAPE.is_match(id)
}

#[async_trait]
impl Destination for IncidentReview {
    fn address(&self) -> String {
        self.url.origin()
    }

    async fn deliver(&self, notices: &[Notice], transport: &dyn Transport) -> Result<(), Failure> {
        for notice in notices {
            let event_id = notice
                .origin
                .get(EVENT_ID)
                .filter(|id| is_event_id(id))
                .ok_or_else(|| {
                    let advice =
                        "send alerts from a search over the `notable` macro, or use splunk_hec";
                    Failure::Permanent(format!("the alert has no notable's `event_id`: {advice}"))
                })?;
            if !(notice.is_retry
                && self
                    .has_comment(event_id, &notice.job_id, transport)
                    .await?)
            {
                self.update(event_id, notice, transport).await?;
            }
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), Failure> {
        let user = self
            .entries("/services/authentication/current-context", transport)
            .await?;
        if !user
            .iter()
            .flat_map(|user| Fields(user).texts("content.capabilities"))
            .any(|held| held == CAPABILITY)
        {
            return Err(Failure::Permanent(format!(
                "the token's user lacks the capability {CAPABILITY}"
            )));
        }
        let statuses = self
            .entries("/services/alerts/reviewstatuses", transport)
            .await?;
        match self.closing_status() {
            Some(closed) if !statuses.iter().any(|status| status["name"] == closed) => {
                Err(Failure::Permanent(format!(
                    "{SERVICE} has no status {closed}: check `closed_status`"
                )))
            }
            _ => Ok(()),
        }
    }
}

impl IncidentReview {
    fn closing_status(&self) -> Option<String> {
        self.close_cleared.then(|| {
            self.closed_status
                .unwrap_or(STOCK_CLOSED_STATUS)
                .to_string()
        })
    }

    async fn update(
        &self,
        event_id: &str,
        notice: &Notice,
        transport: &dyn Transport,
    ) -> Result<(), Failure> {
        let is_cleared = notice.may_close() && !notice.origin.contains_key(SHARES_NOTABLE);
        let (comment, status) = (
            notice.comment(),
            self.closing_status().filter(|_| is_cleared),
        );
        let mut form = vec![("ruleUIDs", event_id), ("comment", &comment)];
        form.extend(status.as_deref().map(|status| ("status", status)));
        let outcome = self
            .call(
                http::Method::POST,
                "/services/notable_update",
                &form,
                transport,
            )
            .await?;

        let count = |name: &str| {
            Fields(&outcome)
                .text(name)
                .and_then(|count| count.parse::<u64>().ok())
        };
        if outcome["success"] != true || count("failure_count").is_some_and(|failures| failures > 0)
        {
            let advice =
                format!("check the port, {CAPABILITY}, and that the user may set `closed_status`");
            Err(Failure::Permanent(format!(
                "{SERVICE} did not accept the update: {advice}"
            )))
        } else if count("success_count") == Some(0) {
            // A new notable takes a while to become searchable.
            Err(Failure::retry(format!(
                "{SERVICE} found no notable to update"
            )))
        } else {
            Ok(())
        }
    }

    /// An update has no idempotency key, so this looks for the job's id in the notable's review history.
    async fn has_comment(
        &self,
        event_id: &str,
        job_id: &str,
        transport: &dyn Transport,
    ) -> Result<bool, Failure> {
        let search = format!(
            r#"| inputlookup incident_review_lookup where rule_id="{event_id}" | search comment="*{job_id}*" | head 1"#
        );
        let form = [
            ("search", search.as_str()),
            ("exec_mode", "oneshot"),
            ("output_mode", "json"),
        ];
        match self
            .call(
                http::Method::POST,
                "/services/search/jobs",
                &form,
                transport,
            )
            .await
        {
            // The user may not be allowed to search, and a second comment is better than none.
            Err(Failure::Permanent(_)) => Ok(false),
            found => Ok(Fields(&found?).list("results").next().is_some()),
        }
    }

    async fn entries(&self, path: &str, transport: &dyn Transport) -> Result<Vec<Value>, Failure> {
        let listing = self
            .call(
                http::Method::GET,
                &format!("{path}?count=-1&output_mode=json"),
                &[],
                transport,
            )
            .await?;
        listing["entry"].as_array().cloned().ok_or_else(|| {
            Failure::Permanent(
                "the reply is not from Splunk's management API: check the port, usually 8089"
                    .to_owned(),
            )
        })
    }

    async fn call(
        &self,
        method: http::Method,
        path: &str,
        form: &[(&str, &str)],
        transport: &dyn Transport,
    ) -> Result<Value, Failure> {
        let request = http::Request::builder()
            .method(method)
            .uri(self.url.join(path))
            .header(
                "authorization",
                format!("Bearer {}", self.token.expose_secret()),
            )
            .header("content-type", "application/x-www-form-urlencoded")
            .body(
                Serializer::new(String::new())
                    .extend_pairs(form)
                    .finish()
                    .into_bytes(),
            )?;
        let reply = transport.send(request).await?;
        expect_success(&reply, SERVICE)?;
        Ok(json_of(&reply))
    }
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_engine::Verdict;
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::testing::{Script, notice, notice_of, permanent};

    const ID: &str =
        "6F1B7C52-3A9D-4E08-B1C4-7D2E90A5F361@@notable@@c82561ec215a6e31807ceedf3b3bd25e";

    fn review(close_cleared: bool) -> Box<dyn Destination> {
        (KIND.build)(
            json!({"url": "https://es.example:8089", "token": "t", "close_cleared": close_cleared}),
        )
        .unwrap()
    }

    fn about(event_id: &str, verdict: Verdict) -> Notice {
        notice_of("job-1", verdict, &[(EVENT_ID, event_id)])
    }

    fn updated(count: u64) -> (u16, Value) {
        (
            200,
            json!({"success": true, "success_count": count, "failure_count": 0}),
        )
    }

    async fn form_sent(close_cleared: bool, notice: Notice) -> BTreeMap<String, String> {
        let script = Script::new([updated(1)]);
        review(close_cleared)
            .deliver(&[notice], &script)
            .await
            .unwrap();
        url::form_urlencoded::parse(script.requests()[0].body())
            .into_owned()
            .collect()
    }

    #[tokio::test]
    async fn only_a_cleared_notable_is_closed_and_only_by_choice() {
        for verdict in Verdict::ALL {
            let notice = about(ID, verdict);
            assert_eq!(
                json!(form_sent(false, notice.clone()).await),
                json!({"ruleUIDs": ID, "comment": notice.comment()})
            );
            let status = form_sent(true, notice).await.remove("status");
            assert_eq!(
                status.as_deref(),
                (verdict == Verdict::NotReproduced).then_some("5")
            );
        }
        for mark in [SHARES_NOTABLE, crate::intake::CARRIES_FILE] {
            let mut one_of_several = about(ID, Verdict::NotReproduced);
            one_of_several
                .origin
                .insert(mark.to_owned(), true.to_string());
            assert!(!form_sent(true, one_of_several).await.contains_key("status"));
        }
    }

    #[tokio::test]
    async fn a_malformed_event_id_is_never_sent() {
        for notice in [
            notice(),
            about(&format!("{ID}\" | delete"), Verdict::Reproduced),
        ] {
            assert!(
                permanent(review(false).deliver(&[notice], &Script::new([])).await)
                    .contains("`event_id`")
            );
        }
    }

    #[tokio::test]
    async fn a_200_that_updated_nothing_is_a_failure() {
        let notices = [about(ID, Verdict::Reproduced)];
        for body in [
            json!("ValueError: hunter2"),
            json!({"success": false}),
            json!({"success": true, "failure_count": 1}),
        ] {
            assert!(
                !permanent(
                    review(false)
                        .deliver(&notices, &Script::new([(200, body)]))
                        .await
                )
                .contains("hunter2")
            );
        }
        assert!(matches!(
            review(false)
                .deliver(&notices, &Script::new([updated(0)]))
                .await,
            Err(Failure::Retry { .. })
        ));
    }

    #[tokio::test]
    async fn a_retry_comments_unless_it_finds_its_comment() {
        let notices = [Notice {
            is_retry: true,
            ..about(ID, Verdict::Reproduced)
        }];
        for (search, requests) in [
            ((200, json!({"results": [{}]})), 1),
            ((200, json!({"results": []})), 2),
            ((403, Value::Null), 2),
        ] {
            let script = Script::new([search, updated(1)]);
            review(false).deliver(&notices, &script).await.unwrap();
            assert_eq!(script.requests().len(), requests);
        }
    }

    #[tokio::test]
    async fn a_test_names_a_missing_capability_or_status() {
        let user = |capability: &str| {
            (
                200,
                json!({"entry": [{"content": {"capabilities": [capability]}}]}),
            )
        };
        let statuses = |name: &str| (200, json!({"entry": [{"name": name}]}));
        assert_eq!(
            review(true)
                .test(&Script::new([user(CAPABILITY), statuses("5")]))
                .await,
            Ok(())
        );
        assert!(
            permanent(review(true).test(&Script::new([user("search")])).await).contains(CAPABILITY)
        );
        let no_status = Script::new([user(CAPABILITY), statuses("1")]);
        assert!(permanent(review(true).test(&no_status).await).contains("`closed_status`"));
    }
}
