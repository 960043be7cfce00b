//! Writes one batch of verdicts to one incident: a comment, a label, and its closing.

use http::{Method, StatusCode};
use sentinelsandbox_model::Verdict;
use serde_json::{Value, json};

use super::arm::{self, Arm, VERSION};
use super::origin::WHOLE_ALERT;
use crate::delivery::annotation;
use crate::delivery::{Closing, DeliveryError, Notice, Reply, Transport};
use crate::record::JsonFields;

/// How many times an edit is tried at once, when someone else's gets in first.
const EDIT_TRIES: usize = 4;
/// What a 404 means for a call about an incident.
const GONE: &str = "the incident does not exist: it may have been deleted or merged into another";

/// One incident, and the verdicts that are to be shown on it.
pub struct Incident<'a> {
    pub arm: &'a Arm,
    pub transport: &'a dyn Transport,
    /// The incident's path at Resource Manager.
    pub path: &'a str,
    pub notices: &'a [&'a Notice],
}

impl Incident<'_> {
    /// Comments on the incident, labels it, and closes or reopens it.
    pub async fn show_verdicts(&self, closing: Closing) -> Result<(), DeliveryError> {
        let commented = self.comment().await;
        if matches!(commented, Err(DeliveryError::Retry { .. })) {
            return commented;
        }
        // An incident with no room for a comment still gets its label, but is not closed
        // unexplained.
        let closes = commented.is_ok() && self.notices.iter().all(|it| closing.closes(it));
        self.label(closes).await?;
        if self.notices.iter().any(|notice| closing.reopens(notice)) {
            self.reopen().await?;
        }
        commented
    }

    /// Adds the batch's comment, unless an earlier try has. The batch's id is the comment's.
    async fn comment(&self) -> Result<(), DeliveryError> {
        let comment = format!("/comments/{}", annotation::batch_id(self.notices));
        if self.notices.iter().any(|notice| notice.is_retry) {
            let earlier = self.send(Method::GET, &comment, None).await?;
            if earlier.status() != StatusCode::NOT_FOUND {
                return expect_success(&earlier);
            }
        }
        let message = annotation::batch_comment(self.notices, html_paragraph);
        let body = json!({"properties": {"message": message}});
        let reply = self.send(Method::PUT, &comment, Some(&body)).await?;
        match reply.status() {
            StatusCode::CONFLICT => Err(DeliveryError::retry(
                "Microsoft Sentinel answered 409 to the comment",
            )),
            StatusCode::BAD_REQUEST => Err(DeliveryError::permanent(
                "Microsoft Sentinel refused the comment: \
                 the incident may have the 100 that it can hold",
            )),
            _ => expect_success(&reply),
        }
    }

    /// Keeps one label of ours on the incident: its verdict of highest rank so far.
    async fn label(&self, closes: bool) -> Result<(), DeliveryError> {
        let verdicts = self.notices.iter().map(|notice| notice.judgement.verdict);
        let Some(verdict) = verdicts.max_by_key(|verdict| verdict.rank()) else {
            return Ok(());
        };
        let is_cleared = verdict == Verdict::NotReproduced;
        if is_cleared && self.notices.iter().any(|it| it.stays_open()) {
            return Ok(());
        }
        for _ in 0..EDIT_TRIES {
            let mut incident = self.read().await?;
            if has_label_as_high_as(JsonFields(&incident), verdict) {
                return Ok(());
            }
            let covers = (is_cleared || closes) && self.batch_covers(JsonFields(&incident)).await?;
            // People and automation rules take the label for the whole incident's verdict.
            if is_cleared && !covers {
                return Ok(());
            }
            replace_label(&mut incident["properties"], verdict);
            if closes && covers {
                close(&mut incident["properties"], is_cleared);
            }
            if self.put_back(&incident).await? {
                return Ok(());
            }
        }
        Err(kept_changing())
    }

    /// Opens the incident again, unless someone else has closed it.
    async fn reopen(&self) -> Result<(), DeliveryError> {
        for _ in 0..EDIT_TRIES {
            let mut incident = self.read().await?;
            if !undo_our_closing(&mut incident["properties"]) || self.put_back(&incident).await? {
                return Ok(());
            }
        }
        Err(kept_changing())
    }

    /// Stores an edited incident, and returns false if someone else's edit got in first.
    async fn put_back(&self, incident: &Value) -> Result<bool, DeliveryError> {
        let reply = self.send(Method::PUT, "", Some(incident)).await?;
        if [StatusCode::CONFLICT, StatusCode::PRECONDITION_FAILED].contains(&reply.status()) {
            return Ok(false);
        }
        expect_success(&reply)?;
        Ok(true)
    }

    /// The incident as it is now, to be edited and put back.
    ///
    /// A PUT wipes what it leaves out, and without an etag it overwrites others' edits.
    async fn read(&self) -> Result<Value, DeliveryError> {
        let reply = self.send(Method::GET, "", None).await?;
        let incident = arm::success(&reply, GONE)?;
        if !incident["etag"].is_string() || !incident["properties"].is_object() {
            return Err(DeliveryError::permanent(
                "the reply is not a Sentinel incident: check `arm_url`",
            ));
        }
        Ok(incident)
    }

    /// Whether this batch has judged the whole of each alert that the incident has now.
    ///
    /// The incident may have gained alerts since it was sent to us.
    async fn batch_covers(&self, incident: JsonFields<'_>) -> Result<bool, DeliveryError> {
        let reply = self.send(Method::POST, "/alerts", Some(&json!({}))).await?;
        let listing = arm::success(&reply, GONE)?;
        let alerts: Vec<_> = JsonFields(&listing).list("value").collect();
        let lists_all = incident.is(
            "properties.additionalData.alertsCount",
            &alerts.len().to_string(),
        );
        Ok(lists_all && !alerts.is_empty() && alerts.iter().all(|alert| self.has_judged(*alert)))
    }

    fn has_judged(&self, alert: JsonFields) -> bool {
        let Some(id) = alert.text("properties.systemAlertId") else {
            return false;
        };
        self.notices
            .iter()
            .filter_map(|notice| notice.origin.get(WHOLE_ALERT))
            .any(|judged| judged.eq_ignore_ascii_case(&id))
    }

    /// Sends a request about the incident, or about what lies `below` its path.
    async fn send(
        &self,
        method: Method,
        below: &str,
        body: Option<&Value>,
    ) -> Result<Reply, DeliveryError> {
        let target = format!("{}{below}{VERSION}", self.path);
        self.arm.send(self.transport, method, &target, body).await
    }
}

fn expect_success(reply: &Reply) -> Result<(), DeliveryError> {
    arm::success(reply, GONE)?;
    Ok(())
}

/// The verdict that a label stands for, if the label is ours.
fn verdict_of(label: JsonFields) -> Option<Verdict> {
    annotation::verdict_of(&label.text("labelName")?)
}

fn has_label_as_high_as(incident: JsonFields, verdict: Verdict) -> bool {
    let mut shown = incident.list("properties.labels").filter_map(verdict_of);
    shown.any(|shown| shown.rank() >= verdict.rank())
}

/// Puts this verdict's label in place of any of ours, and keeps everyone else's.
fn replace_label(properties: &mut Value, verdict: Verdict) {
    let mut labels = Vec::new();
    for label in JsonFields(properties).list("labels") {
        if verdict_of(label).is_none() {
            labels.push(label.0.clone());
        }
    }
    labels.push(json!({"labelName": annotation::label(verdict), "labelType": "User"}));
    properties["labels"] = labels.into();
}

/// Closes an incident. One that is closed already keeps its classification.
fn close(properties: &mut Value, is_cleared: bool) {
    if properties["status"] == "Closed" {
        return;
    }
    properties["status"] = json!("Closed");
    let why = if is_cleared {
        properties["classification"] = json!("FalsePositive");
        properties["classificationReason"] = json!("IncorrectAlertLogic");
        "no alert of this incident had an effect on any fixture."
    } else {
        // A low priority does not say whether the request was an attack.
        properties["classification"] = json!("Undetermined");
        "no alert of this incident has more than a low priority."
    };
    properties["classificationComment"] = json!(format!("{} {why}", annotation::PREFIX));
}

/// Opens an incident that was closed with our comment, and returns whether it was.
fn undo_our_closing(properties: &mut Value) -> bool {
    let comment = properties["classificationComment"].as_str();
    let is_ours = comment.is_some_and(|comment| comment.starts_with(annotation::PREFIX));
    if !is_ours || properties["status"] != "Closed" {
        return false;
    }
    properties["status"] = json!("Active");
    if let Some(properties) = properties.as_object_mut() {
        properties.retain(|key, _| !key.starts_with("classification"));
    }
    true
}

fn kept_changing() -> DeliveryError {
    DeliveryError::retry("the incident kept changing while it was being edited")
}

/// A line as a paragraph. Sentinel renders HTML and Markdown, so whatever opens either is escaped.
fn html_paragraph(line: &str) -> String {
    let mut escaped = String::new();
    for character in line.chars() {
        if "&<>\"[`\r\n".contains(character) {
            escaped += &format!("&#{};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    format!("<p>{escaped}</p>")
}
