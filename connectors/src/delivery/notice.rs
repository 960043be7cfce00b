//! A verdict on its way to a vendor, and the forms in which it is written.

use chrono::{DateTime, Utc};
use sentinelsandbox_model::{Judgement, Verdict};
use serde_json::{Value, json};

use crate::record::echo::PRODUCT;
use crate::record::{CARRIES_FILE, Origin};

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
    /// Whether it is enough to close an alert, for an admin who has opted in.
    ///
    /// A request that uploaded a file is not closed, because the file has a verdict of its own.
    pub(crate) fn may_close(&self) -> bool {
        self.judgement.verdict == Verdict::NotReproduced && !self.origin.contains_key(CARRIES_FILE)
    }

    /// The verdict as an object with flat keys.
    ///
    /// It holds no request text, because some vendors render HTML and some evaluate templates.
    pub(crate) fn event(&self) -> Value {
        let judgement = &self.judgement;
        let evidence = judgement.evidence.as_ref();
        json!({
            "product": PRODUCT,
            "job_id": self.job_id,
            "connector": self.connector,
            "alert_id": plain_id(&self.alert_id),
            "decided_at": self.decided_at,
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "class": judgement.class,
            "summary": judgement.summary,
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
        })
    }

    /// The verdict as one line for a comment, with no request text.
    ///
    /// It ends in the job's id, by which a later try can find it.
    pub(crate) fn comment(&self) -> String {
        format!(
            "SentinelSandbox: {}. {} {} (job {})",
            self.judgement.verdict.code(),
            self.judgement.summary,
            self.judgement.limitation,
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
