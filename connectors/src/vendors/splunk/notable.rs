//! Comments on the notable event in Splunk Enterprise Security, and closes a cleared one if an
//! admin opts in.

use async_trait::async_trait;
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::origin::{EVENT_ID, SHARES_NOTABLE, is_event_id};
use crate::delivery::{
    Address, Closing, DeliveryError, Destination, DestinationKind, Notice, Transport,
    expect_success, from_settings, json_of,
};
use crate::record::JsonFields;

pub const KIND: DestinationKind = DestinationKind {
    name: "splunk_notable",
    main_settings: &["url", "token"],
    build: from_settings::<IncidentReview>,
};

const SERVICE: &str = "Splunk Enterprise Security";
/// What the token's user needs in order to update a notable event.
const CAPABILITY: &str = "edit_notable_events";
/// The id of the status Closed, as Enterprise Security is installed.
const STOCK_CLOSED_STATUS: u32 = 5;
/// The id of the status New, likewise.
const STOCK_OPEN_STATUS: u32 = 1;
/// The start of a comment that closes its notable event. Later verdicts look for it.
const CLOSED_BY: &str = "Closed by ";

/// The settings of a `splunk_notable` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IncidentReview {
    /// The address of the search head's management API.
    url: Address,
    token: SecretString,
    /// Whether to close a notable event whose one alert is cleared.
    #[serde(default)]
    close_cleared: bool,
    /// Whether to close one whose alert has a low priority too.
    #[serde(default)]
    close_low: bool,
    /// The id of the status that closes it, if that is not the stock one.
    closed_status: Option<u32>,
    /// The id of the status that an overruling opens it with again, if that is not the stock New.
    open_status: Option<u32>,
}

#[async_trait]
impl Destination for IncidentReview {
    fn address(&self) -> String {
        self.url.origin()
    }

    fn subject(&self, notice: &Notice) -> Option<String> {
        notice.origin.get(EVENT_ID).cloned()
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for notice in notices {
            let event_id = event_id_of(notice)?;
            let mut earlier = Vec::new();
            if notice.is_retry || self.closing() != Closing::Nothing {
                earlier = self.our_comments(event_id, transport).await?;
            }
            // An update has no idempotency key, so only this keeps a retry from commenting twice.
            if !earlier.iter().any(|it| it.contains(&notice.message_id())) {
                self.update(event_id, notice, &earlier, transport).await?;
            }
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let users = self
            .entries("/services/authentication/current-context", transport)
            .await?;
        let mut capabilities = users
            .iter()
            .flat_map(|user| JsonFields(user).texts("content.capabilities"));
        if !capabilities.any(|capability| capability == CAPABILITY) {
            return Err(DeliveryError::Permanent(format!(
                "the token's user lacks the capability {CAPABILITY}"
            )));
        }
        let statuses = self
            .entries("/services/alerts/reviewstatuses", transport)
            .await?;
        let closed = self.closed_status();
        if self.closing() != Closing::Nothing
            && !statuses.iter().any(|status| status["name"] == closed)
        {
            return Err(DeliveryError::Permanent(format!(
                "{SERVICE} has no status {closed}: check `closed_status`"
            )));
        }
        Ok(())
    }
}

impl IncidentReview {
    fn closing(&self) -> Closing {
        Closing::new(self.close_cleared, self.close_low)
    }

    /// The status that a notice gives its notable event, which has these comments of ours. Several
    /// webhooks may have one notable event, and each alert of them can keep it open.
    fn new_status(&self, notice: &Notice, earlier: &[String]) -> Option<String> {
        let has_closed = |comment: &String| comment.starts_with(CLOSED_BY);
        let is_shared = notice.origin.contains_key(SHARES_NOTABLE);
        if self.closing().closes(notice) {
            let speaks_for_all = !is_shared && earlier.iter().all(has_closed);
            return speaks_for_all.then(|| self.closed_status());
        }
        let was_closed_by_another = notice.first_sent().is_none() && earlier.iter().any(has_closed);
        let reopens = was_closed_by_another || (!is_shared && self.closing().reopens(notice));
        reopens.then(|| self.open_status.unwrap_or(STOCK_OPEN_STATUS).to_string())
    }

    fn closed_status(&self) -> String {
        self.closed_status
            .unwrap_or(STOCK_CLOSED_STATUS)
            .to_string()
    }

    /// Adds the verdict as a comment, and sets any new status.
    async fn update(
        &self,
        event_id: &str,
        notice: &Notice,
        earlier: &[String],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let status = self.new_status(notice, earlier);
        let mut comment = notice.comment();
        if status == Some(self.closed_status()) {
            comment.insert_str(0, CLOSED_BY);
        }
        let mut form = vec![("ruleUIDs", event_id), ("comment", &comment)];
        form.extend(status.as_deref().map(|status| ("status", status)));
        let outcome = self
            .call(Method::POST, "/services/notable_update", &form, transport)
            .await?;
        expect_updated(&outcome)
    }

    /// Our comments in the notable event's review history.
    async fn our_comments(
        &self,
        event_id: &str,
        transport: &dyn Transport,
    ) -> Result<Vec<String>, DeliveryError> {
        let search = format!(
            "| inputlookup incident_review_lookup where rule_id=\"{event_id}\" \
             | search comment=\"*SentinelSandbox: *\" | fields comment"
        );
        let form = [
            ("search", search.as_str()),
            ("exec_mode", "oneshot"),
            ("output_mode", "json"),
            ("count", "0"),
        ];
        match self
            .call(Method::POST, "/services/search/jobs", &form, transport)
            .await
        {
            Ok(found) => {
                let rows = found["results"].as_array().into_iter().flatten();
                Ok(Vec::from_iter(
                    rows.filter_map(|row| JsonFields(row).first(&["comment"])),
                ))
            }
            // The user may not be allowed to search, and a second comment is better than none.
            Err(DeliveryError::Permanent(_)) => Ok(Vec::new()),
            Err(retry) => Err(retry),
        }
    }

    /// Every entry of one of the management API's collections.
    async fn entries(
        &self,
        path: &str,
        transport: &dyn Transport,
    ) -> Result<Vec<Value>, DeliveryError> {
        let target = format!("{path}?count=-1&output_mode=json");
        let listing = self.call(Method::GET, &target, &[], transport).await?;
        match listing["entry"].as_array() {
            Some(entries) => Ok(entries.clone()),
            None => Err(DeliveryError::permanent(
                "the reply is not from Splunk's management API: check the port, usually 8089",
            )),
        }
    }

    /// Sends a form, and gives the body of a successful reply.
    async fn call(
        &self,
        method: Method,
        path: &str,
        form: &[(&str, &str)],
        transport: &dyn Transport,
    ) -> Result<Value, DeliveryError> {
        let authorization = format!("Bearer {}", self.token.expose_secret());
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        let request = http::Request::builder()
            .method(method)
            .uri(self.url.join(path))
            .header("authorization", authorization)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body.into_bytes())?;
        let reply = transport.send(request).await?;
        expect_success(&reply, SERVICE)?;
        Ok(json_of(&reply))
    }
}

/// The id of the notable event that a verdict is about.
fn event_id_of(notice: &Notice) -> Result<&str, DeliveryError> {
    match notice.origin.get(EVENT_ID) {
        Some(id) if is_event_id(id) => Ok(id),
        _ => Err(DeliveryError::permanent(
            "the alert has no notable's `event_id`: \
             send alerts from a search over the `notable` macro, or use splunk_hec",
        )),
    }
}

/// Classifies the outcome of an update, which comes under a 200 whatever it is.
fn expect_updated(outcome: &Value) -> Result<(), DeliveryError> {
    let count = |name: &str| JsonFields(outcome).text(name)?.parse::<u64>().ok();
    if outcome["success"] != true || count("failure_count").unwrap_or(0) > 0 {
        return Err(DeliveryError::Permanent(format!(
            "{SERVICE} did not accept the update: \
             check the port, {CAPABILITY}, and that the user may set `closed_status`"
        )));
    }
    // A new notable event takes a while to become searchable.
    if count("success_count") == Some(0) {
        return Err(DeliveryError::retry(format!(
            "{SERVICE} found no notable to update"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use sentinelsandbox_model::Verdict;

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
        let no_history = close_cleared.then(|| (200, json!({"results": []})));
        let script = Script::new(no_history.into_iter().chain([updated(1)]));
        review(close_cleared)
            .deliver(&[notice], &script)
            .await
            .unwrap();
        url::form_urlencoded::parse(script.requests().last().unwrap().body())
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
            Err(DeliveryError::Retry { .. })
        ));
    }

    #[tokio::test]
    async fn a_retry_comments_unless_it_finds_its_comment() {
        let notices = [Notice {
            is_retry: true,
            ..about(ID, Verdict::Reproduced)
        }];
        for (search, requests) in [
            (
                (200, json!({"results": [{"comment": notices[0].comment()}]})),
                1,
            ),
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
