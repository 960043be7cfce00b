//! A request under the names that analytics rules give its parts, in Custom Details or in a row.
//!
//! Each name holds the set of values of all an alert's events, so values do not line up by position.

use std::collections::HashSet;

use sentinelsandbox_engine::{Alert, Fidelity, Part, Request};
use serde_json::Value;

use crate::fields::Fields;
use crate::logs::azure::{front_door, gateway};
use crate::logs::{self, Entry, Hit};
use crate::target;

type Names = &'static [&'static str];

// The first name of each is the one that our own analytics rule uses.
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

pub struct Details<'a>(pub Fields<'a>);

impl Details<'_> {
    /// Azure's own logs have a `RequestUri` too, but their readers would pass over these names.
    pub fn have_names_of_their_own(&self) -> bool {
        let is_named = |name: &&str| self.0.has(name);
        is_named(&"RequestUri")
            && ["MatchedData", "MatchedVariable", "Matches", "Method"]
                .iter()
                .any(is_named)
    }

    /// Whether they can all be of one request.
    pub fn line_up(&self) -> bool {
        [URL, METHOD, HOST, TRANSACTION]
            .iter()
            .all(|names| self.values(names).len() <= 1)
    }

    /// An alert for each URL. What the WAF quoted goes with the URL if there is just one, and else by itself.
    pub fn alerts(&self, is_complete: bool) -> Vec<Alert> {
        let urls = self.values(URL);
        let alert = |url: Option<&String>, with_matches| {
            let request = url.map(|url| self.request(url, is_complete));
            self.entry(request, with_matches)
                .into_alert(|| url.cloned().unwrap_or_default())
        };
        let mut alerts: Vec<_> = urls
            .iter()
            .map(|url| alert(Some(url), urls.len() == 1))
            .collect();
        if urls.len() != 1 {
            alerts.extend(Some(alert(None, true)).filter(|alert| !alert.rule.fragments.is_empty()));
        }
        alerts
    }

    fn request(&self, url: &str, is_complete: bool) -> Request {
        let mut request = target::request_for(url);
        request.method = only(self.values(METHOD));
        target::add_header(&mut request, "Host", only(self.values(HOST)));
        if !is_complete {
            target::mark_all(&mut request, Fidelity::Cut);
        }
        request
    }

    fn entry(&self, mut request: Option<Request>, with_matches: bool) -> Entry {
        let mut hits: Vec<_> = self
            .values(RULE)
            .into_iter()
            .map(|id| Hit::new(Some(id), None, &[]))
            .collect();
        if with_matches {
            // With several rules, nothing says which of them matched where.
            let mut hit = if hits.len() == 1 {
                hits.remove(0)
            } else {
                Hit::default()
            };
            self.note_matches(&mut hit);
            let is_in_query = hit.places.iter().any(|place| place.starts_with("ARGS_GET"));
            // The rule's author may have mapped a column that holds only the path.
            if let Some(request) = request
                .as_mut()
                .filter(|request| is_in_query && request.query.as_deref() == Some(""))
            {
                request.mark(Part::Query, Fidelity::Cut);
            }
            hits.push(hit);
        }
        Entry {
            time: self.0.first(&["TimeGenerated"]),
            source_ip: only(self.values(CLIENT)),
            blocked: logs::is_blocking(only(self.values(ACTION))),
            request,
            hits,
            ..Entry::default()
        }
    }

    fn note_matches(&self, hit: &mut Hit) {
        let places: Vec<_> = self
            .values(VARIABLE)
            .iter()
            .map(|variable| front_door::place(variable))
            .collect();
        for data in self.values(DATA) {
            // Application Gateway quotes in the Core Rule Set's sentence, and Front Door gives the bare value.
            let quoted_before = hit.quotes.len();
            if data.starts_with("Matched Data:") || data.starts_with('{') {
                logs::locate(hit, "", &gateway::in_crs_words(&data));
            }
            if hit.quotes.len() == quoted_before {
                hit.quotes.push((
                    only(places.clone()).unwrap_or_else(|| "matched_data".to_owned()),
                    data,
                ));
            }
            // A bare value can imitate that sentence, so its word alone does not settle where the match was.
            if places.is_empty() {
                hit.doubt();
            }
        }
        for place in places {
            hit.found(&place, None);
        }
        for listed in self.values(MATCHES) {
            match logs::parse_json(listed.as_bytes()) {
                Ok(matches) => front_door::note_matches(hit, &matches),
                Err(_) => hit.doubt(),
            }
        }
    }

    fn values(&self, names: Names) -> Vec<String> {
        distinct_values(names.iter().filter_map(|name| self.0.get(name)))
    }
}

/// The texts in some fields, in order. A set that a query made arrives as one text that holds a JSON array.
pub fn distinct_values<'a>(fields: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let texts = |value: &Value| match value {
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()]),
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    };
    let values = fields.flat_map(|field| {
        field
            .as_array()
            .map_or(std::slice::from_ref(field), Vec::as_slice)
    });
    let mut seen = HashSet::new();
    values
        .flat_map(texts)
        .filter(|text| !text.is_empty() && seen.insert(text.clone()))
        .collect()
}

pub fn only(mut values: Vec<String>) -> Option<String> {
    values.pop().filter(|_| values.is_empty())
}
