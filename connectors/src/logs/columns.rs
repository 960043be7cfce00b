//! A request kept as a field per part, as the common schemas do. Each schema only names its fields.

use sentinelsandbox_engine::{Fidelity, Part, Request};

use super::entry::{Entry, Hit, is_blocking};
use super::wire::percent_decoded;
use crate::fields::Fields;
use crate::target;

type Names = &'static [&'static str];

/// The fields that may hold each thing, the most faithful first.
pub struct Columns {
    pub id: Names,
    pub time: Names,
    pub source_ip: Names,
    pub action: Names,
    pub status: Names,
    pub rule_id: Names,
    pub rule_name: Names,
    /// Other words that may give the rule's class.
    pub labels: Names,
    pub method: Names,
    pub url: Names,
    pub path: Names,
    pub query: Names,
    /// How faithful `path` and `query` are. A whole URL is taken as exact.
    pub split_fidelity: Fidelity,
    pub headers: &'static [(&'static str, Names)],
    pub body: Names,
}

impl Columns {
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
    pub fn read_if_any(&self, record: Fields) -> Option<Entry> {
        let mut names = [self.url, self.path, self.query, self.body]
            .into_iter()
            .flatten();
        names
            .any(|name| !values(record, name).is_empty())
            .then(|| self.read(record))
    }

    pub fn read(&self, record: Fields) -> Entry {
        let all = |names: Names| {
            names
                .iter()
                .flat_map(|name| values(record, name))
                .collect::<Vec<_>>()
        };
        let labels = [all(self.labels), all(self.rule_name)].concat();
        let rule = Hit::if_any(
            all(self.rule_id).into_iter().next(),
            all(self.rule_name).into_iter().next(),
            &labels,
        );
        let mut entry = Entry {
            id: one(record, self.id),
            time: one(record, self.time),
            source_ip: one(record, self.source_ip),
            blocked: is_blocking(one(record, self.action)),
            status: one(record, self.status),
            hits: rule.into_iter().collect(),
            ..Entry::default()
        };
        let headers = self.headers.iter().map(|(_, names)| *names);
        let mut parts = [self.url, self.path, self.query, self.body]
            .into_iter()
            .chain(headers)
            .flatten();
        if parts.any(|name| values(record, name).len() > 1) {
            entry.hits.push(Hit::loose(self.unaligned(record)));
        } else {
            entry.request = self.request(record);
        }
        entry
    }

    fn request(&self, record: Fields) -> Option<Request> {
        let mut request = one(record, self.url)
            .map(|url| target::request_for(&url))
            .unwrap_or_default();
        let mut split_parts = Vec::new();
        if request.path.is_none() {
            request.path = one(record, self.path);
            split_parts.extend(request.path.is_some().then_some(Part::Path));
        }
        // Some sources keep the query out of what they call the URL.
        if request.query.as_ref().is_none_or(String::is_empty) {
            if let Some(query) = one(record, self.query) {
                request.query = Some(query.strip_prefix('?').unwrap_or(&query).to_owned());
                split_parts.push(Part::Query);
            } else if self.query.iter().any(|name| record.has(name)) {
                request.query = Some(String::new());
            }
        }
        for part in split_parts
            .into_iter()
            .filter(|_| self.split_fidelity != Fidelity::Exact)
        {
            request.mark(part, self.split_fidelity);
        }
        for (name, fields) in self.headers {
            target::add_header(&mut request, name, one(record, fields));
        }
        request.method = one(record, self.method);
        request.body = one(record, self.body);
        (request != Request::default()).then_some(request)
    }

    /// Every value in a row that sums up several requests, whose lists cannot be lined up again.
    fn unaligned(&self, record: Fields) -> Vec<(String, String)> {
        let all = |names: Names| names.iter().flat_map(|name| values(record, name));
        let mut quotes: Vec<_> = all(self.url)
            .flat_map(|url| values_of(&target::request_for(&url)))
            .collect();
        quotes.extend(all(self.path).flat_map(|path| values_of(&target::request_for(&path))));
        quotes.extend(
            all(self.query)
                .chain(all(self.body))
                .flat_map(|form| form_values(&form)),
        );
        for (header, names) in self
            .headers
            .iter()
            .filter(|(header, _)| !is_routing(header))
        {
            quotes.extend(all(names).map(|value| (format!("value:{header}"), value)));
        }
        quotes
    }
}

/// A request's inputs as named values, for an alert that cannot keep the request itself.
pub fn values_of(request: &Request) -> Vec<(String, String)> {
    // As a value, an ordinary route would look like an absolute file name.
    let path = request.path.iter().map(|path| {
        (
            "value:path".to_owned(),
            percent_decoded(path.trim_start_matches('/')),
        )
    });
    let forms = request
        .query
        .iter()
        .chain(&request.body)
        .flat_map(|form| form_values(form));
    let headers = request
        .headers
        .iter()
        .flatten()
        .filter(|(name, _)| !is_routing(name));
    path.chain(forms)
        .chain(headers.map(|(name, value)| (format!("value:{name}"), value.clone())))
        .collect()
}

pub fn form_values(form: &str) -> Vec<(String, String)> {
    if form.starts_with(['{', '[', '<']) {
        return vec![("value:body".to_owned(), form.to_owned())];
    }
    let pairs = url::form_urlencoded::parse(form.trim_start_matches('?').as_bytes());
    pairs
        .map(|(name, value)| {
            (
                format!("value:{name}"),
                if value.is_empty() { name } else { value }.into(),
            )
        })
        .collect()
}

/// As values, these would all look like requests to another server.
fn is_routing(header: &str) -> bool {
    ["host", "referer", "x-forwarded-for"].contains(&header.to_lowercase().as_str())
}

/// A field's values, without repeats and without what logs write for nothing.
fn values(record: Fields, name: &str) -> Vec<String> {
    let mut values = record.texts(name);
    values.retain(|value| !["", "-"].contains(&value.as_str()));
    values.dedup();
    values
}

fn one(record: Fields, names: Names) -> Option<String> {
    names
        .iter()
        .find_map(|name| <[String; 1]>::try_from(values(record, name)).ok())
        .map(|[value]| value)
}
