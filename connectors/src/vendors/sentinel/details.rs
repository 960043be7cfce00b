//! A request under the names that analytics rules give its parts, in Custom Details or in a row.
//!
//! Each name holds the set of the values of all an alert's events, so the values of two names do
//! not line up by position.

use std::collections::HashSet;

use sentinelsandbox_model::{Alert, Fidelity, Part, Request};
use serde_json::Value;

use crate::logs::formats::azure::{front_door, gateway};
use crate::logs::{self, LogEntry, RuleHit};
use crate::record::limits::shared;
use crate::record::{JsonFields, json, only, target};

/// The names that one thing may have. The first is the one that our own analytics rule uses.
type Names = &'static [&'static str];

const URL: Names = &["RequestUri", "RequestUrl", "Uri", "Url"];
const METHOD: Names = &["HttpMethod", "Method"];
const HOST: Names = &["Hostname", "Host"];
const RULE: Names = &["RuleId", "RuleName"];
const DATA: Names = &["MatchedData", "DetailedData", "Detail_Data"];
const VARIABLE: Names = &["MatchedVariable"];
const TRANSACTION: Names = &["TransactionId", "TrackingReference"];
const ACTION: Names = &["Action", "WafAction"];
const CLIENT: Names = &["ClientIp"];
/// Front Door's list of variables and values.
const MATCHES: Names = &["Matches"];

/// Sentinel keeps no more values than this under one name.
const MOST_RULES: usize = 50;

/// The Custom Details of an alert, or its row.
pub struct Details<'a>(pub JsonFields<'a>);

impl Details<'_> {
    /// Whether they use names that only an analytics rule gives.
    ///
    /// Azure's own logs have a `RequestUri` too, but their readers would pass over these names.
    pub fn have_names_of_their_own(&self) -> bool {
        self.0.has("RequestUri")
            && self
                .0
                .has_any(&["MatchedData", "MatchedVariable", "Matches", "Method"])
    }

    /// Whether they hold at most one value for each thing that a request has one of.
    pub fn may_be_one_request(&self) -> bool {
        [URL, METHOD, HOST, TRANSACTION]
            .iter()
            .all(|names| self.values(names).len() <= 1)
    }

    /// An alert for each URL.
    ///
    /// What the WAF quoted goes with the URL if there is just one, and else in an alert by itself.
    pub fn alerts(&self, is_complete: bool) -> Vec<Alert> {
        let urls = self.values(URL);
        let common = self.common();
        let mut alerts = Vec::new();
        for url in &urls {
            let mut entry = common.entry();
            entry.request = Some(common.request(url, is_complete));
            if urls.len() == 1 {
                self.add_matches(&mut entry);
            }
            alerts.push(entry.into_alert(|| url.clone()));
        }
        if urls.len() != 1 {
            let mut entry = common.entry();
            self.add_matches(&mut entry);
            let quotes_alone = entry.into_alert(String::new);
            if !quotes_alone.rule.fragments.is_empty() {
                alerts.push(quotes_alone);
            }
        }
        alerts
    }

    fn common(&self) -> Common {
        let one = |names| only(self.values(names)).as_deref().map(shared);
        let rule_ids = self.values(RULE);
        Common {
            time: self.0.first(&["TimeGenerated"]).as_deref().map(shared),
            client: one(CLIENT),
            action: one(ACTION),
            method: one(METHOD),
            host: one(HOST),
            has_more_rules: rule_ids.len() > MOST_RULES,
            rule_ids: Vec::from_iter(rule_ids.iter().take(MOST_RULES).map(|id| shared(id))),
        }
    }

    /// Adds to an entry where the WAF matched, and what it quoted.
    fn add_matches(&self, entry: &mut LogEntry) {
        // With several rules, nothing says which of them matched where.
        let mut hit = if entry.hits.len() == 1 {
            entry.hits.remove(0)
        } else {
            RuleHit::default()
        };
        self.note_matches(&mut hit);
        // A match in a query that is empty shows that the rule's author mapped only the path.
        let is_in_query = hit
            .locations
            .iter()
            .any(|location| location.starts_with("ARGS_GET"));
        if is_in_query
            && let Some(request) = &mut entry.request
            && request.query.as_deref() == Some("")
        {
            request.mark(Part::Query, Fidelity::Cut);
        }
        entry.hits.push(hit);
    }

    fn note_matches(&self, hit: &mut RuleHit) {
        let variables = self.values(VARIABLE);
        let locations: Vec<_> = variables
            .iter()
            .map(|name| front_door::location(name))
            .collect();
        for data in self.values(DATA) {
            note_quote(hit, data, &locations);
        }
        for location in &locations {
            hit.note_match(location, None);
        }
        for listed in self.values(MATCHES) {
            match json::parse(&listed) {
                Ok(matches) => front_door::note_matches(hit, &matches),
                Err(_) => hit.note_unknown_match(),
            }
        }
    }

    fn values(&self, names: Names) -> Vec<String> {
        distinct_values(names.iter().filter_map(|name| self.0.get(name)))
    }
}

/// What all the alerts of one set of details get a copy of.
struct Common {
    time: Option<String>,
    client: Option<String>,
    action: Option<String>,
    method: Option<String>,
    host: Option<String>,
    rule_ids: Vec<String>,
    has_more_rules: bool,
}

impl Common {
    /// An entry with everything but the request and the matches.
    fn entry(&self) -> LogEntry {
        let rule_ids = self.rule_ids.iter().cloned();
        LogEntry {
            time: self.time.clone(),
            source_ip: self.client.clone(),
            blocked: logs::is_blocking(self.action.clone()),
            hits: rule_ids
                .map(|id| RuleHit::new(Some(id), None, &[]))
                .collect(),
            ..LogEntry::default()
        }
    }

    fn request(&self, url: &str, is_complete: bool) -> Request {
        let mut request = target::request_for(url);
        request.method.clone_from(&self.method);
        target::add_header(&mut request, "Host", self.host.clone());
        // A rule that was left out could have been the one to withhold a clearing.
        if !is_complete || self.has_more_rules {
            target::mark_all(&mut request, Fidelity::Cut);
        }
        request
    }
}

/// Notes one piece of matched data. `locations` are those that the details name apart from it.
///
/// Application Gateway quotes it in the Core Rule Set's sentence, and Front Door gives it bare.
fn note_quote(hit: &mut RuleHit, data: String, locations: &[String]) {
    let quotes_before = hit.quotes.len();
    if data.starts_with("Matched Data:") || data.starts_with('{') {
        gateway::note_data(hit, "", &data);
    }
    if hit.quotes.len() == quotes_before {
        let location = match locations {
            [only] => only.as_str(),
            _ => "matched_data",
        };
        hit.quotes.push((location.to_owned(), data));
    }
    // A bare value can imitate that sentence, so the sentence does not settle where the match was.
    if locations.is_empty() {
        hit.note_unknown_match();
    }
}

/// The texts in some fields, in order, without repeats and without empty ones.
pub fn distinct_values<'a>(fields: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut texts: Vec<_> = fields
        .flat_map(json::one_or_many)
        .flat_map(texts_in)
        .collect();
    texts.retain(|text| !text.is_empty() && seen.insert(text.clone()));
    texts
}

/// The texts in one value. A set that a query made arrives as one text that holds a JSON array.
fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()]),
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    }
}
