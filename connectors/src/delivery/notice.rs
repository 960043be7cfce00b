//! A verdict on its way to a vendor.

use std::net::IpAddr;

use chrono::{DateTime, Utc};
use sentinelsandbox_model::{Judgement, Priority, RedactedAlert, TwinResult, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::record::{Origin, event_time};

// Programs build a notice field by field, so it can gain no field. What it has gained since its
// release is kept in its origin, under these keys.
const PRIORITY: &str = "priority";
const STAYS_OPEN: &str = "stays_open";
const FACTS: &str = "facts";
const LINK: &str = "link";
const OVERRULED_BY: &str = "overruled_by";
const ORIGINAL_VERDICT: &str = "original_verdict";
const VERDICT_SENT: &str = "verdict_sent";
const PRIORITY_SENT: &str = "priority_sent";

const LONGEST_HOST: usize = 253;
const LONGEST_RULE_ID: usize = 100;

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

/// What may be told of an alert. Each value has parsed as what it is, so none is free text.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub source_ip: Option<IpAddr>,
    pub request_host: Option<String>,
    pub rule_ids: Vec<String>,
    pub http_status: Option<u16>,
    pub blocked: Option<bool>,
    pub event_time: Option<DateTime<Utc>>,
}

impl Notice {
    /// The same notice with its alert's priority, which also depends on the WAF's action and on the
    /// response's status.
    #[must_use]
    pub fn with_priority(self, priority: Priority) -> Self {
        self.with(PRIORITY, priority)
    }

    /// The same notice with its alert's source, host, rules, status and time.
    #[must_use]
    pub fn about(self, alert: &RedactedAlert) -> Self {
        let rule_ids = alert.rules().into_iter().map(|rule| rule.id);
        let facts = Facts {
            source_ip: alert.source_ip.as_ref().and_then(|it| it.parse().ok()),
            request_host: alert.host.clone().filter(|it| is_word(it, LONGEST_HOST)),
            rule_ids: rule_ids.filter(|it| is_word(it, LONGEST_RULE_ID)).collect(),
            http_status: alert.status,
            blocked: alert.blocked,
            event_time: alert.time.as_deref().and_then(event_time),
        };
        self.with(FACTS, json!(facts))
    }

    /// The same notice with the address of its job's page.
    #[must_use]
    pub fn with_link(self, link: &str) -> Self {
        self.with(LINK, link)
    }

    /// The same notice, which then closes nothing whatever its verdict.
    #[must_use]
    pub fn leaving_open(self) -> Self {
        self.with(STAYS_OPEN, true)
    }

    /// The same notice, whose verdict an analyst has put in place of the `original`. It closes
    /// nothing.
    #[must_use]
    pub fn overruling(self, original: Verdict, analyst: &str) -> Self {
        self.with(ORIGINAL_VERDICT, original.code())
            .with(OVERRULED_BY, plain_id(analyst))
            .leaving_open()
    }

    /// The same overruling or replay, of an alert whose first verdict went out and may have closed it.
    #[must_use]
    pub fn after_sending(self, verdict: Verdict, priority: Priority) -> Self {
        self.with(VERDICT_SENT, verdict.code())
            .with(PRIORITY_SENT, priority)
    }

    fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.origin.insert(key.to_owned(), value.to_string());
        self
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.origin.get(key).map(String::as_str)
    }

    /// The priority that it was given, or else that of a request which may have got through.
    pub fn priority(&self) -> Priority {
        let given = self.get(PRIORITY).and_then(Priority::from_code);
        given.unwrap_or_else(|| Priority::of(&RedactedAlert::default(), &self.judgement))
    }

    /// Whether something beside its verdict says that the alert may still need a person.
    pub(crate) fn stays_open(&self) -> bool {
        let twin = self.judgement.twin.as_ref().map(|answer| answer.result);
        self.origin.contains_key(STAYS_OPEN)
            || matches!(twin, Some(TwinResult::Effect | TwinResult::Error))
    }

    /// The id by which a repeat is known. It is the job's, unless this is an overruling.
    pub(crate) fn message_id(&self) -> String {
        match self.overruled_by() {
            Some(_) => format!("{}-{}", self.job_id, self.decided_at.timestamp_millis()),
            None => self.job_id.clone(),
        }
    }

    pub(crate) fn facts(&self) -> Facts {
        let facts = self.get(FACTS).map(serde_json::from_str);
        facts.and_then(Result::ok).unwrap_or_default()
    }

    pub(crate) fn link(&self) -> Option<&str> {
        self.get(LINK)
    }

    pub(crate) fn overruled_by(&self) -> Option<&str> {
        self.get(OVERRULED_BY)
    }

    pub(crate) fn original_verdict(&self) -> Option<Verdict> {
        self.get(ORIGINAL_VERDICT).and_then(Verdict::from_code)
    }

    /// The first verdict and priority of an overruled or replayed alert, if they went out.
    pub(crate) fn first_sent(&self) -> Option<(Verdict, Priority)> {
        let verdict = self.get(VERDICT_SENT).and_then(Verdict::from_code);
        verdict.zip(self.get(PRIORITY_SENT).and_then(Priority::from_code))
    }
}

/// Whether a text could be a host's name or a rule's id.
fn is_word(text: &str, longest: usize) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    (1..=longest).contains(&text.len()) && text.chars().all(is_plain)
}

/// A sender's id for an alert, without any character that a page or a template could act on.
pub fn plain_id(id: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@/=".contains(c);
    id.replace(|c| !is_plain(c), "_")
}
