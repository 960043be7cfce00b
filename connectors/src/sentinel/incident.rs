//! Writes one batch of verdicts to one incident: a comment, a label, and its closing.

use http::{Method, StatusCode};
use sentinelsandbox_engine::Verdict;
use serde_json::{Value, json};

use super::WHOLE_ALERT;
use super::arm::{self, Arm, VERSION};
use crate::annotation;
use crate::delivery::{Failure, Notice, Reply, Transport};
use crate::fields::Fields;

/// How often an edit is made again at once, when someone else's gets in first.
const EDIT_TRIES: usize = 4;
const GONE: &str = "the incident does not exist: it may have been deleted or merged into another";

pub struct Incident<'a> {
    pub arm: &'a Arm,
    pub transport: &'a dyn Transport,
    pub path: &'a str,
    pub notices: &'a [&'a Notice],
}

impl Incident<'_> {
    pub async fn show_verdicts(&self, close_cleared: bool) -> Result<(), Failure> {
        let commented = self.comment().await;
        if matches!(commented, Err(Failure::Retry { .. })) {
            return commented;
        }
        // An incident with no room for a comment still gets its label, but is not closed unexplained.
        self.label(close_cleared && commented.is_ok()).await?;
        commented
    }

    async fn comment(&self) -> Result<(), Failure> {
        let comment = format!("/comments/{}", annotation::batch_id(self.notices));
        if self.notices.iter().any(|notice| notice.is_retry) {
            let earlier = self.send(Method::GET, &comment, None).await?;
            if earlier.status() != StatusCode::NOT_FOUND {
                return arm::success(&earlier, GONE).map(drop);
            }
        }
        let body = json!({"properties": {"message": annotation::batch_comment(self.notices, html_paragraph)}});
        let reply = self.send(Method::PUT, &comment, Some(&body)).await?;
        match reply.status() {
            StatusCode::CONFLICT => Err(Failure::retry("Microsoft Sentinel answered 409 to the comment")),
            StatusCode::BAD_REQUEST => Err(Failure::Permanent(
                "Microsoft Sentinel refused the comment: the incident may have the 100 that it can hold".to_owned(),
            )),
            _ => arm::success(&reply, GONE).map(drop),
        }
    }

    /// Keeps one label of ours on the incident: its gravest verdict so far.
    async fn label(&self, close_cleared: bool) -> Result<(), Failure> {
        let verdicts = self.notices.iter().map(|notice| notice.judgement.verdict);
        let Some(verdict) = verdicts.max_by_key(|verdict| annotation::gravity(*verdict)) else {
            return Ok(());
        };
        let is_cleared = verdict == Verdict::NotReproduced;
        for _ in 0..EDIT_TRIES {
            let mut incident = self.read().await?;
            let shown = Fields(&incident)
                .list("properties.labels")
                .filter_map(verdict_of)
                .map(annotation::gravity)
                .max();
            if shown >= Some(annotation::gravity(verdict)) {
                return Ok(());
            }
            // People and automation rules take the label for the whole incident's verdict.
            if is_cleared && !self.batch_covers(Fields(&incident)).await? {
                return Ok(());
            }
            let closes = close_cleared && self.notices.iter().all(|notice| notice.may_close());
            edit(&mut incident["properties"], verdict, closes);
            let reply = self.send(Method::PUT, "", Some(&incident)).await?;
            if ![StatusCode::CONFLICT, StatusCode::PRECONDITION_FAILED].contains(&reply.status()) {
                return arm::success(&reply, GONE).map(drop);
            }
        }
        Err(Failure::retry(
            "the incident kept changing while its label was being set",
        ))
    }

    /// A PUT wipes what it leaves out, and without an etag it overwrites others' edits.
    async fn read(&self) -> Result<Value, Failure> {
        let incident = arm::success(&self.send(Method::GET, "", None).await?, GONE)?;
        if incident["etag"].is_string() && incident["properties"].is_object() {
            Ok(incident)
        } else {
            Err(Failure::Permanent(
                "the reply is not a Sentinel incident: check `arm_url`".to_owned(),
            ))
        }
    }

    /// Whether each alert that the incident has now, which may be more than were sent to us, was judged whole.
    async fn batch_covers(&self, incident: Fields<'_>) -> Result<bool, Failure> {
        let listed = arm::success(
            &self.send(Method::POST, "/alerts", Some(&json!({}))).await?,
            GONE,
        )?;
        let alerts: Vec<_> = Fields(&listed).list("value").collect();
        let was_judged = |alert: &Fields| {
            let mut judged = self
                .notices
                .iter()
                .filter_map(|notice| notice.origin.get(WHOLE_ALERT));
            alert
                .text("properties.systemAlertId")
                .is_some_and(|id| judged.any(|judged| judged.eq_ignore_ascii_case(&id)))
        };
        let is_all = incident.text("properties.additionalData.alertsCount")
            == Some(alerts.len().to_string());
        Ok(is_all && !alerts.is_empty() && alerts.iter().all(was_judged))
    }

    async fn send(
        &self,
        method: Method,
        below: &str,
        body: Option<&Value>,
    ) -> Result<Reply, Failure> {
        self.arm
            .send(
                self.transport,
                method,
                &format!("{}{below}{VERSION}", self.path),
                body,
            )
            .await
    }
}

fn verdict_of(label: Fields) -> Option<Verdict> {
    annotation::verdict_of(&label.text("labelName")?)
}

fn edit(properties: &mut Value, verdict: Verdict, close: bool) {
    let others = Fields(properties)
        .list("labels")
        .filter(|label| verdict_of(*label).is_none());
    let ours = json!({"labelName": annotation::label(verdict), "labelType": "User"});
    properties["labels"] = others.map(|label| label.0.clone()).chain([ours]).collect();
    // Whoever closed it first chose its classification.
    if close && properties["status"] != "Closed" {
        properties["status"] = json!("Closed");
        properties["classification"] = json!("FalsePositive");
        properties["classificationReason"] = json!("IncorrectAlertLogic");
        properties["classificationComment"] = json!(format!(
            "{} no alert of this incident had an effect on any fixture.",
            annotation::SIGNATURE
        ));
    }
}

/// Sentinel renders both HTML and Markdown, so no sign that opens either is left as it is.
fn html_paragraph(line: &str) -> String {
    let escaped = |c: char| {
        if "&<>\"[`\r\n".contains(c) {
            format!("&#{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    format!("<p>{}</p>", line.chars().map(escaped).collect::<String>())
}
