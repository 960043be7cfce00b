//! What a format's reader found in a record, and how an alert is made of it.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::{Alert, Part, Request};

use super::hit::{self, RuleHit};
use super::{copies, matched, values};
use crate::record::aggregate::forget_outcome;
use crate::record::{bytes, digest_id, headers, pattern, target};

/// The most bytes that the alert schema allows in an id.
const LONGEST_ID: usize = 512;
/// How the ids start of the Core Rule Set's rules that stop a response.
const OUTBOUND_TOTAL: &str = "9591";
/// What logs write where they have no id.
const NO_ID: [&str; 3] = ["", "-", "null"];

/// What one record of a log says of a request.
#[derive(Default)]
pub struct LogEntry {
    /// The log's id for the request.
    pub id: Option<String>,
    pub time: Option<String>,
    pub source_ip: Option<String>,
    /// Whether the WAF stopped the request.
    pub blocked: Option<bool>,
    /// The response's status, as the log wrote it.
    pub status: Option<String>,
    pub request: Option<Request>,
    pub hits: Vec<RuleHit>,
    /// Whether the log may write more records for this request.
    pub is_piece: bool,
    /// Whether its action and status may be another request's, or a sender's imitation.
    pub is_outcome_doubtful: bool,
}

impl LogEntry {
    /// Adds what only another record of the same request knows.
    pub fn absorb(&mut self, other: Self) {
        self.id = self.id.take().or(other.id);
        self.time = self.time.take().or(other.time);
        self.source_ip = self.source_ip.take().or(other.source_ip);
        self.status = self.status.take().or(other.status);
        // One record that says "blocked" outweighs those that say otherwise or nothing.
        self.blocked = self.blocked.max(other.blocked);
        self.is_outcome_doubtful |= other.is_outcome_doubtful;
        self.hits.extend(other.hits);
        if let Some(theirs) = other.request {
            match &mut self.request {
                Some(ours) => fill_gaps(ours, &theirs),
                None => self.request = Some(theirs),
            }
        }
    }

    /// One entry for several records that arrived as one.
    ///
    /// An alert has one request, so any other than the first is kept as loose values.
    pub fn combined(entries: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let mut first = entries.next()?;
        for mut other in entries {
            let is_same_request = first.id.is_some() && first.id == other.id;
            if !is_same_request {
                first.is_outcome_doubtful |= first.id != other.id || first.request != other.request;
                let loose_values = match other.request.take() {
                    Some(request) => values::of_request(&request),
                    None => Vec::new(),
                };
                other.hits.push(RuleHit::loose(loose_values));
                first.is_piece = false;
            }
            first.absorb(other);
        }
        Some(first)
    }

    /// An original record, with its gaps filled from the schema that held it.
    ///
    /// If the original names rules, the schema's are copies of them, and are dropped. So is its word
    /// on what the WAF did, if the original has one.
    pub fn completed_by(mut self, mut outer: Self) -> Self {
        if !self.hits.is_empty() {
            outer.hits.retain(RuleHit::is_loose);
        }
        if self.blocked.is_some() {
            outer.blocked = None;
        }
        self.absorb(outer);
        self
    }

    /// The alert. `record_text` gives the text to make an id from, if the log has none.
    pub fn into_alert(mut self, record_text: impl FnOnce() -> String) -> Alert {
        if let Some(request) = &self.request {
            copies::trace(&mut self.hits, request);
        }
        // The application had already run the request whose response was stopped.
        if self
            .hits
            .iter()
            .any(|hit| hit.id.starts_with(OUTBOUND_TOTAL))
        {
            self.blocked = Some(false);
        }
        let mut alert = Alert::default();
        alert.id = match self.id {
            Some(id) if id.len() <= LONGEST_ID && !NO_ID.contains(&id.as_str()) => id,
            _ => digest_id(&record_text()),
        };
        alert.time = self.time;
        alert.source_ip = self.source_ip;
        alert.blocked = self.blocked;
        alert.status = self.status.as_deref().and_then(http_status);
        if self.is_outcome_doubtful || self.request.as_ref().is_some_and(imitates_an_outcome) {
            forget_outcome(&mut alert);
        }
        alert.rule = hit::summary(self.hits);
        alert.request = self.request;
        if let Some(request) = &mut alert.request {
            matched::locate_arguments(&mut alert.rule, request);
            matched::settle_body(request, &alert.rule.matched);
            bytes::mark_lossy_parts(request);
        }
        matched::drop_redundant_quotes(&mut alert);
        alert
    }
}

/// Whether a request has text such as `action=block`, which a SIEM that extracts fields from a whole
/// record would take for the WAF's.
fn imitates_an_outcome(request: &Request) -> bool {
    static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)\b(\w*action|act|\w*status)\s*=\W{0,3}(\w*(block|den[iy]|drop|reject|prevent)|404|410)"#,
        )
    });
    let headers = request.headers.iter().flatten().map(|(_, value)| value);
    let mut texts = [&request.path, &request.query, &request.body]
        .into_iter()
        .flatten()
        .chain(headers);
    texts.any(|text| OUTCOME.is_match(text))
}

/// The status in a log's text, if it is one of HTTP's. Exports write `403.0`, and IIS `403.14`.
pub fn http_status(text: &str) -> Option<u16> {
    let status = text.split('.').next()?.parse().ok()?;
    (100..600).contains(&status).then_some(status)
}

/// Whether a log's word for its action means that the request was stopped.
///
/// It is `None` if the word does not say, or says both.
pub fn is_blocking(action: Option<String>) -> Option<bool> {
    const PASSING: [&str; 9] = [
        "allow", "pass", "log", "alert", "detect", "count", "accept", "skip", "monitor",
    ];
    const STOPPING: [&str; 6] = ["block", "deny", "denied", "drop", "reject", "prevent"];
    let action = action?.to_lowercase().replace("not blocked", "passed");
    let is_passed = PASSING.iter().any(|word| action.contains(word));
    let is_stopped = STOPPING.iter().any(|word| action.contains(word));
    if is_passed == is_stopped {
        None
    } else {
        Some(is_stopped)
    }
}

/// Gives a request the parts that it lacks, from another record of it.
fn fill_gaps(request: &mut Request, other: &Request) {
    if request.method.is_none() {
        request.method.clone_from(&other.method);
    }
    let parts = [
        (Part::Path, &mut request.path, &other.path),
        (Part::Query, &mut request.query, &other.query),
        (Part::Body, &mut request.body, &other.body),
    ];
    for (part, ours, theirs) in parts {
        // An empty part is not taken: a schema cannot tell it from one that was never logged.
        if ours.is_some() || theirs.as_ref().is_none_or(String::is_empty) {
            continue;
        }
        ours.clone_from(theirs);
        if let Some(fidelity) = other.fidelity.get(&part) {
            request.fidelity.insert(part, *fidelity);
        }
    }
    if request.headers.is_none() || target::has_partial_headers(request) {
        headers::add_some(request, other.headers.clone().unwrap_or_default());
        if let Some(fidelity) = other.fidelity.get(&Part::Headers) {
            request.mark(Part::Headers, *fidelity);
        }
    }
    bytes::share(other, request);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_says_blocked_passed_or_nothing() {
        for (action, expected) in [
            ("Blocked", Some(true)),
            ("DetectionOnly", Some(false)),
            ("not blocked", Some(false)),
            ("alert_deny", None),
            ("challenge", None),
        ] {
            assert_eq!(is_blocking(Some(action.to_owned())), expected, "{action}");
        }
    }
}
