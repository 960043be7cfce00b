//! Reads a request that is kept as a field for each part, as in the common schemas.
//!
//! A format of this kind has only to name its fields, in a [`Columns`].

use sentinelsandbox_model::{Fidelity, Part, Request};

use super::entry::{LogEntry, is_blocking};
use super::hit::RuleHit;
use super::values;
use crate::record::{JsonFields, only, target};

/// The fields that may hold one thing, the most faithful first.
type Names = &'static [&'static str];

/// The names that one format gives to the things in a [`LogEntry`].
pub struct Columns {
    pub id: Names,
    pub time: Names,
    pub source_ip: Names,
    /// The WAF's word for what it did to the request.
    pub action: Names,
    pub status: Names,
    pub rule_id: Names,
    pub rule_name: Names,
    /// Other words that may give the rule's class.
    pub labels: Names,
    pub method: Names,
    /// The whole target, which is taken as exact.
    pub url: Names,
    pub path: Names,
    pub query: Names,
    /// How faithful `path` and `query` are.
    pub split_fidelity: Fidelity,
    /// Each header that has a field of its own.
    pub headers: &'static [(&'static str, Names)],
    pub body: Names,
}

impl Columns {
    /// No fields at all, for a format to start from.
    pub const NONE: Self = Self {
        id: &[],
        time: &[],
        source_ip: &[],
        action: &[],
        status: &[],
        rule_id: &[],
        rule_name: &[],
        labels: &[],
        method: &[],
        url: &[],
        path: &[],
        query: &[],
        split_fidelity: Fidelity::Exact,
        headers: &[],
        body: &[],
    };

    /// The entry, if the record holds any of a request's URL or body.
    pub fn read_if_any(&self, record: JsonFields) -> Option<LogEntry> {
        let mut names = self.target_and_body_names();
        if names.all(|name| values_in(record, name).is_empty()) {
            return None;
        }
        Some(self.read(record))
    }

    /// The entry, however little the record holds.
    pub fn read(&self, record: JsonFields) -> LogEntry {
        let mut entry = LogEntry {
            id: one(record, self.id),
            time: one(record, self.time),
            source_ip: one(record, self.source_ip),
            blocked: is_blocking(one(record, self.action)),
            status: one(record, self.status),
            hits: self.hits(record),
            ..LogEntry::default()
        };
        if self.sums_up_several_requests(record) {
            entry.hits.push(RuleHit::loose(self.loose_values(record)));
            entry.is_outcome_doubtful = true;
        } else {
            entry.request = self.request(record);
        }
        entry
    }

    fn target_and_body_names(&self) -> impl Iterator<Item = &'static &'static str> {
        [self.url, self.path, self.query, self.body]
            .into_iter()
            .flatten()
    }

    /// A row does not say which name or label is which rule's, so the first gets them all.
    fn hits(&self, record: JsonFields) -> Vec<RuleHit> {
        let lists = self.rule_id.iter().map(|name| values_in(record, name));
        let mut ids = lists
            .into_iter()
            .find(|ids| !ids.is_empty())
            .unwrap_or_default()
            .into_iter();
        let names = all(record, self.rule_name);
        let mut labels = all(record, self.labels);
        labels.extend_from_slice(&names);
        let first = RuleHit::if_any(ids.next(), names.into_iter().next(), &labels);
        let others = ids.map(|id| RuleHit::new(Some(id), None, &[]));
        first.into_iter().chain(others).collect()
    }

    /// Whether a field has several values where a request has one, as in a row of statistics.
    fn sums_up_several_requests(&self, record: JsonFields) -> bool {
        let header_names = self.headers.iter().flat_map(|(_, names)| *names);
        self.target_and_body_names()
            .chain(header_names)
            .any(|name| values_in(record, name).len() > 1)
    }

    fn request(&self, record: JsonFields) -> Option<Request> {
        let mut request = match one(record, self.url) {
            Some(url) => target::request_for(&url),
            None => Request::default(),
        };
        if request.path.is_none()
            && let Some(path) = one(record, self.path)
        {
            request.path = Some(path);
            self.mark_split(&mut request, Part::Path);
        }
        // Some sources keep the query out of what they call the URL.
        if request.query.as_ref().is_none_or(String::is_empty) {
            if let Some(query) = one(record, self.query) {
                request.query = Some(query.strip_prefix('?').unwrap_or(&query).to_owned());
                self.mark_split(&mut request, Part::Query);
            } else if record.has_any(self.query) {
                request.query = Some(String::new());
            }
        }
        for (header, names) in self.headers {
            target::add_header(&mut request, header, one(record, names));
        }
        request.method = one(record, self.method);
        request.body = one(record, self.body);
        if request == Request::default() {
            None
        } else {
            Some(request)
        }
    }

    /// Marks a part that came from a field of its own, and not from the whole URL.
    fn mark_split(&self, request: &mut Request, part: Part) {
        if self.split_fidelity != Fidelity::Exact {
            request.mark(part, self.split_fidelity);
        }
    }

    /// Every value in a row that sums up several requests, whose lists cannot be lined up again.
    fn loose_values(&self, record: JsonFields) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for url in [all(record, self.url), all(record, self.path)].concat() {
            found.extend(values::of_request(&target::request_for(&url)));
        }
        for form in [all(record, self.query), all(record, self.body)].concat() {
            found.extend(values::of_form(&form));
        }
        for (header, names) in self.headers {
            if values::is_routing_header(header) {
                continue;
            }
            for value in all(record, names) {
                found.push(values::named(header, value));
            }
        }
        found
    }
}

/// A field's values, without neighbouring repeats and without what logs write for nothing.
fn values_in(record: JsonFields, name: &str) -> Vec<String> {
    let mut values = record.texts(name);
    values.retain(|value| !value.is_empty() && value != "-");
    values.dedup();
    values
}

/// The values of all these fields.
fn all(record: JsonFields, names: Names) -> Vec<String> {
    names
        .iter()
        .flat_map(|name| values_in(record, name))
        .collect()
}

/// The value of the first of these fields that has exactly one.
fn one(record: JsonFields, names: Names) -> Option<String> {
    names.iter().find_map(|name| only(values_in(record, name)))
}
