//! A verdict on its way to a vendor, and the forms in which it is written.

use chrono::{DateTime, Utc};
use sentinelsandbox_model::{Judgement, Priority, RedactedAlert, TwinResult, Verdict};
use serde_json::{Value, json};

use crate::record::echo::PRODUCT;
use crate::record::{CARRIES_FILE, Origin};

/// The key of a notice's origin that holds its priority. Programs build a notice field by field,
/// so it can gain no field.
const PRIORITY: &str = "priority";
/// The key of a notice's origin that says that it must close nothing.
const STAYS_OPEN: &str = "stays_open";

/// A verdict on its way to a vendor.
#[derive(Debug, Clone)]
pub struct Notice {
    /// The job that gave the verdict. It is the same on every try.
    pub job_id: String,
    /// The name of the connector that received the alert.
    pub connector: String,
    /// The sender's id for the alert.
    pub alert_id: String,
    /// What the vendor needs to find the alert again.
    pub origin: Origin,
    /// The verdict and its evidence.
    pub judgement: Judgement,
    /// When the verdict was given.
    pub decided_at: DateTime<Utc>,
    /// Whether an earlier try began, and so may have got through.
    pub is_retry: bool,
}

impl Notice {
    /// The same notice with its alert's priority, which also depends on the WAF's action and on the
    /// response's status.
    #[must_use]
    pub fn with_priority(mut self, priority: Priority) -> Self {
        self.origin
            .insert(PRIORITY.to_owned(), priority.code().to_owned());
        self
    }

    /// The same notice, which then closes nothing whatever its verdict.
    #[must_use]
    pub fn leaving_open(mut self) -> Self {
        self.origin.insert(STAYS_OPEN.to_owned(), true.to_string());
        self
    }

    /// Whether something beside its verdict says that the alert may still need a person.
    pub(crate) fn stays_open(&self) -> bool {
        let twin = self.judgement.twin.as_ref().map(|answer| answer.result);
        self.origin.contains_key(STAYS_OPEN)
            || matches!(twin, Some(TwinResult::Effect | TwinResult::Error))
    }

    /// The priority that it was given, or else that of a request which may have got through.
    pub fn priority(&self) -> Priority {
        let given = self
            .origin
            .get(PRIORITY)
            .and_then(|code| Priority::from_code(code));
        given.unwrap_or_else(|| Priority::of(&RedactedAlert::default(), &self.judgement))
    }

    /// The verdict, its summary, the priority, any next step and any twin's answer, with no request text.
    pub(crate) fn heading(&self) -> String {
        let mut heading = format!(
            "SentinelSandbox: {}. {} Priority: {}.",
            self.judgement.verdict.code(),
            self.judgement.summary,
            self.priority()
        );
        if let Some(step) = self.judgement.next_step() {
            heading += &format!(" Next step: {step}");
        }
        if let Some(answer) = &self.judgement.twin {
            heading += &format!(" {}", answer.sentence());
        }
        heading
    }

    /// Whether it is enough to close an alert, for an admin who has opted in.
    ///
    /// A request that uploaded a file is not closed, because the file has a verdict of its own.
    pub(crate) fn may_close(&self) -> bool {
        self.judgement.verdict == Verdict::NotReproduced
            && !self.origin.contains_key(CARRIES_FILE)
            && !self.stays_open()
    }

    /// The verdict as an object with flat keys.
    ///
    /// It holds no request text, because some vendors render HTML and some evaluate templates.
    pub(crate) fn event(&self) -> Value {
        let judgement = &self.judgement;
        let evidence = judgement.evidence.as_ref();
        let mut event = json!({
            "product": PRODUCT,
            "job_id": self.job_id,
            "connector": self.connector,
            "alert_id": plain_id(&self.alert_id),
            "decided_at": self.decided_at,
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "class": judgement.class,
            "summary": judgement.summary,
            "priority": self.priority(),
            "next_step": judgement.next_step(),
            "effect": evidence.map(|evidence| &evidence.effect),
            "basis": evidence.and_then(|evidence| evidence.basis),
            "context": evidence.map(|evidence| &evidence.context),
            "interpreter": evidence.map(|evidence| evidence.interpreter_name()),
            "decoding": evidence.map(|evidence| &evidence.decoding),
            "missing": judgement.missing,
            "mirror": judgement.mirror,
            "fixture_version": judgement.versions.fixture,
            "policy_version": judgement.versions.policy,
            "image": judgement.versions.image,
            "isolation": judgement.isolation,
            "limitation": judgement.limitation,
        });
        if let Some(answer) = &judgement.twin {
            event["twin"] = json!(answer.name);
            event["twin_result"] = json!(answer.result);
            event["twin_reason"] = json!(answer.reason);
            event["twin_summary"] = json!(answer.summary);
            event["twin_class"] = json!(answer.evidence.as_ref().map(|it| &it.class));
            event["twin_image"] = json!(answer.image);
            event["twin_limitation"] = json!(answer.limitation);
        }
        event
    }

    /// What the verdict, and any twin's answer, do not prove.
    pub(crate) fn limitations(&self) -> Vec<&str> {
        let mut limitations = vec![self.judgement.limitation.as_str()];
        limitations.extend(self.judgement.twin.iter().map(|it| it.limitation.as_str()));
        limitations
    }

    /// The verdict as one line for a comment, with no request text.
    ///
    /// It ends in the job's id, by which a later try can find it.
    pub(crate) fn comment(&self) -> String {
        format!(
            "{} {} (job {})",
            self.heading(),
            self.limitations().join(" "),
            self.job_id
        )
    }
}

/// An event with no verdict in it, for a receiver that can be tested only by posting to it.
pub(crate) fn test_event() -> Value {
    json!({"product": PRODUCT, "test": true})
}

/// A sender's id for an alert, without any character that a page or a template could act on.
pub fn plain_id(id: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@/=".contains(c);
    id.replace(|c| !is_plain(c), "_")
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::build;

    use super::*;
    use crate::testing::{notice, notice_of};

    #[test]
    fn a_twin_s_answer_is_told_without_its_evidence_and_can_keep_an_alert_open() {
        let cleared = || notice_of("j", Verdict::NotReproduced, &[]);
        assert!(cleared().may_close() && !cleared().leaving_open().may_close());
        for (result, closes) in [
            (TwinResult::Effect, false),
            (TwinResult::Error, false),
            (TwinResult::NoEffect, true),
            (TwinResult::NotReached, true),
        ] {
            let mut answer = build::twin_answer("shop", "sha256:ab", result, "r", "S.".to_owned());
            answer.evidence = Some(build::twin_evidence(
                "sqli",
                "PLANTED",
                "PLANTED".to_owned(),
            ));
            answer.detail = Some("PLANTED".to_owned());
            let mut notice = cleared();
            notice.judgement.twin = Some(answer);
            let (event, comment) = (notice.event(), notice.comment());

            assert_eq!(notice.may_close(), closes, "{result:?}");
            assert_eq!(event["twin_result"], result.code());
            assert!(comment.contains(&format!("Twin shop: {}. S.", result.code())));
            assert!(comment.contains(sentinelsandbox_model::TWIN_LIMITATION));
            assert!(!format!("{event}{comment}").contains("PLANTED"));
        }
    }

    #[test]
    fn a_vendor_is_told_the_priority_and_the_next_step_but_no_parameter() {
        let mut doubted = notice_of("j", Verdict::Inconclusive, &[]).with_priority(Priority::Low);
        doubted.judgement.reason = "input_unaccounted".to_owned();
        doubted.judgement.doubted_parameter = Some("query.PLANTED".to_owned());
        let step = doubted.judgement.next_step().unwrap();
        let (event, comment) = (doubted.event(), doubted.comment());

        assert_eq!([&event["priority"], &event["next_step"]], ["low", &step]);
        assert!(comment.contains(&format!("Priority: low. Next step: {step}")));
        assert!(!format!("{event}{comment}").contains("PLANTED"));
        assert_eq!(notice().event()["priority"], "high");
    }
}
