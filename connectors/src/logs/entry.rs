//! What a format's reader found, and the rules that every format shares for making an alert of it.

use std::collections::{HashMap, HashSet};

use sentinelsandbox_engine::{Alert, Fidelity, Part, Request, Rule};

use super::columns::values_of;
use super::wire;
use crate::class;
use crate::intake::{digest_id, mark_lost_bytes};

/// Stands in `rule.matched` for a rule that did not say where it matched, so that every part must be whole.
const UNKNOWN_PLACE: &str = "unknown";
const LONGEST_ID: usize = 512;

#[derive(Default)]
pub struct Entry {
    /// The log's id for the request.
    pub id: Option<String>,
    pub time: Option<String>,
    pub source_ip: Option<String>,
    pub blocked: Option<bool>,
    pub status: Option<String>,
    pub request: Option<Request>,
    pub hits: Vec<Hit>,
    /// Whether the log may write more records for this request.
    pub is_piece: bool,
}

/// One rule that fired.
#[derive(Default)]
pub struct Hit {
    pub id: String,
    pub name: Option<String>,
    pub class: Option<String>,
    /// Where it matched, in the words of `rule.matched`. Empty if the log does not say.
    pub places: Vec<String>,
    /// The values that it quoted, by place.
    pub quotes: Vec<(String, String)>,
}

impl Hit {
    /// A rule, classed by its id, or else by its other labels, its name or the words in its id.
    pub fn new(id: Option<String>, name: Option<String>, labels: &[String]) -> Self {
        let id = id.unwrap_or_default();
        let by_words = || {
            labels
                .iter()
                .chain(&name)
                .chain([&id])
                .find_map(|words| class::of_words(words))
        };
        let class = class::of_rule_id(&id)
            .or_else(by_words)
            .filter(|_| !class::only_totals(&id));
        Self {
            class: class.map(str::to_owned),
            name: name.filter(|name| !name.is_empty()),
            id,
            ..Self::default()
        }
    }

    /// The same, if the record names a rule at all.
    pub fn if_any(id: Option<String>, name: Option<String>, labels: &[String]) -> Option<Self> {
        Some(Self::new(id, name, labels))
            .filter(|hit| !hit.id.is_empty() || hit.name.is_some() || hit.class.is_some())
    }

    /// Values that belong to no one request. They are replayed, and keep the alert from being cleared.
    pub fn loose(quotes: Vec<(String, String)>) -> Self {
        Self {
            quotes,
            ..Self::default()
        }
    }

    /// Notes that it may also have matched somewhere that the log does not name.
    pub fn doubt(&mut self) {
        self.places.push(UNKNOWN_PLACE.to_owned());
    }

    /// Notes a place that matched, and its value if the log quotes it.
    pub fn found(&mut self, place: &str, value: Option<String>) {
        // A rule against numeric hosts does not say that the host is an attack's input.
        if self.class.as_deref() == Some("protocol") && place.to_lowercase().ends_with(":host") {
            return self.places.push("headers".to_owned());
        }
        self.places.push(place.to_owned());
        self.quotes
            .extend(value.map(|value| (place.to_owned(), value)));
    }
}

impl Entry {
    /// Adds what only another record of the same request knows.
    pub fn absorb(&mut self, other: Self) {
        self.id = self.id.take().or(other.id);
        self.time = self.time.take().or(other.time);
        self.source_ip = self.source_ip.take().or(other.source_ip);
        self.status = self.status.take().or(other.status);
        self.blocked = self.blocked.max(other.blocked);
        self.hits.extend(other.hits);
        match (&mut self.request, other.request) {
            (Some(request), Some(other)) => fill(request, other),
            (request, other) => *request = request.take().or(other),
        }
    }

    /// One entry for records that arrived as one. Other requests than the first are kept as loose values.
    pub fn combined(entries: impl IntoIterator<Item = Self>) -> Option<Self> {
        entries.into_iter().reduce(|mut first, mut other| {
            if first.id.is_none() || first.id != other.id {
                other.hits.push(Hit::loose(
                    other.request.take().iter().flat_map(values_of).collect(),
                ));
                first.is_piece = false;
            }
            first.absorb(other);
            first
        })
    }

    /// An original record, with its gaps filled from the schema that held it.
    pub fn completed_by(mut self, mut outer: Self) -> Self {
        if !self.hits.is_empty() {
            outer
                .hits
                .retain(|hit| hit.places.is_empty() && !hit.quotes.is_empty());
        }
        self.absorb(outer);
        self
    }

    /// `record` gives the text to make an id from, if the log has none.
    pub fn into_alert(mut self, record: impl FnOnce() -> String) -> Alert {
        let mut alert = Alert::default();
        let is_usable =
            |id: &String| id.len() <= LONGEST_ID && !["", "-", "null"].contains(&id.as_str());
        alert.id = self
            .id
            .filter(is_usable)
            .unwrap_or_else(|| digest_id(&record()));
        alert.time = self.time;
        alert.source_ip = self.source_ip;
        alert.blocked = self.blocked;
        alert.status = self
            .status
            .and_then(|status| status.parse().ok())
            .filter(|status| (100..600).contains(status));
        alert.rule = summary(self.hits);
        if let Some(request) = &mut self.request {
            place_arguments(&mut alert.rule, request);
            settle_body(request, &alert.rule.matched);
            mark_lost_bytes(request);
        }
        alert.request = self.request;
        drop_copies(&mut alert);
        alert
    }
}

/// Whether a log's word for its action means that the request was stopped. `None` if the word does not say.
pub fn is_blocking(action: Option<String>) -> Option<bool> {
    let action = action?.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| action.contains(word));
    let is_passed = says(&[
        "allow", "pass", "log", "alert", "detect", "count", "accept", "skip", "monitor",
    ]);
    let is_stopped = says(&["block", "deny", "denied", "drop", "reject"]);
    (is_passed != is_stopped).then_some(is_stopped)
}

/// An empty part is not taken: a schema cannot tell it from one that its source never logged.
fn fill(request: &mut Request, other: Request) {
    request.method = request.method.take().or(other.method);
    let parts = [
        (Part::Path, &mut request.path, other.path),
        (Part::Query, &mut request.query, other.query),
        (Part::Body, &mut request.body, other.body),
    ];
    for (part, ours, theirs) in parts {
        if ours.is_none() && theirs.as_ref().is_some_and(|text| !text.is_empty()) {
            *ours = theirs;
            request
                .fidelity
                .extend(other.fidelity.get(&part).map(|fidelity| (part, *fidelity)));
        }
    }
    if request.headers.is_none() || request.fidelity.get(&Part::Headers) == Some(&Fidelity::Partial)
    {
        wire::add_headers(request, other.headers.into_iter().flatten());
        if let Some(fidelity) = other.fidelity.get(&Part::Headers) {
            request.mark(Part::Headers, *fidelity);
        }
    }
}

/// All the rules that fired, as one: named after the first of the prevailing class.
fn summary(hits: Vec<Hit>) -> Rule {
    let (totals, attacks): (Vec<_>, Vec<_>) = hits
        .into_iter()
        .partition(|hit| class::only_totals(&hit.id));
    let classes: Vec<_> = attacks
        .iter()
        .filter_map(|hit| hit.class.as_deref())
        .collect();
    let mut rule = Rule::default();
    rule.class = class::prevailing(&classes).map(str::to_owned);
    let others = classes
        .into_iter()
        .filter(|other| class::is_attack(other) && Some(*other) != rule.class.as_deref());
    rule.other_classes = distinct(others.map(str::to_owned));
    if let Some(leading) = attacks
        .iter()
        .chain(&totals)
        .find(|hit| hit.class == rule.class)
    {
        rule.id = leading.id.clone();
        rule.name = leading.name.clone();
    }
    rule.matched = distinct(attacks.iter().flat_map(|hit| hit.places.clone()));
    let is_unplaced = attacks.iter().any(|hit| hit.places.is_empty());
    if is_unplaced
        && !rule.matched.is_empty()
        && !rule.matched.iter().any(|place| place == UNKNOWN_PLACE)
    {
        rule.matched.push(UNKNOWN_PLACE.to_owned());
    }
    rule.fragments = distinct(
        attacks
            .into_iter()
            .flat_map(|hit| hit.quotes)
            .filter(|(_, value)| !value.is_empty()),
    );
    rule
}

fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// An argument that the query does not hold came in a body, whatever the method says, or else the query is cut.
fn place_arguments(rule: &mut Rule, request: &mut Request) {
    let (Some(query), None) = (
        &request.query,
        request.body.as_ref().filter(|body| !body.is_empty()),
    ) else {
        return;
    };
    let names: HashSet<_> = url::form_urlencoded::parse(query.as_bytes())
        .map(|(name, _)| name.to_lowercase())
        .collect();
    for place in rule
        .matched
        .iter_mut()
        .chain(rule.fragments.iter_mut().map(|(place, _)| place))
    {
        match place
            .split_once(':')
            .filter(|(_, name)| !names.contains(&name.to_lowercase()))
        {
            Some((kind @ ("ARGS" | "ARGS_NAMES"), name)) => {
                *place = format!("{}:{name}", kind.replace("ARGS", "ARGS_POST"));
            }
            Some(("ARGS_GET" | "ARGS_GET_NAMES", _)) => request.mark(Part::Query, Fidelity::Cut),
            _ => {}
        }
    }
}

/// Loggers write an empty body for one that they left out, so only the headers can say that there was none.
fn settle_body(request: &mut Request, matched: &[String]) {
    if request.body.as_ref().is_some_and(|body| !body.is_empty()) {
        // Many loggers cut a body with no mark, and only its length can show that.
        if request.header_values("content-length").next().is_none() {
            request.mark(Part::Body, Fidelity::Altered);
        }
        return;
    }
    let has_all_headers =
        request.headers.is_some() && !request.fidelity.contains_key(&Part::Headers);
    let is_matched = matched
        .iter()
        .any(|place| is_among(place, &["body", "post", "xml", "json", "files"]));
    let had_none =
        has_all_headers && request.method.is_some() && !request.announces_body() && !is_matched;
    request.body = had_none.then(String::new);
}

/// A rule quotes a value after transforming it, so a quote is kept only where the part itself is not whole.
fn drop_copies(alert: &mut Alert) {
    let matched = std::mem::take(&mut alert.rule.matched);
    let mut fragments = std::mem::take(&mut alert.rule.fragments);
    let mut is_whole = HashMap::new();
    fragments.retain(|(place, _)| {
        let kind = if is_among(place, &["header"]) {
            place
        } else {
            place.split(':').next().unwrap_or(place)
        };
        !matched.contains(place)
            || !*is_whole.entry(kind.to_owned()).or_insert_with(|| {
                alert.rule.matched = vec![place.clone()];
                let is_in_head = is_among(
                    place,
                    &[
                        "uri", "line", "filename", "query", "get", "header", "cookie",
                    ],
                );
                alert
                    .missing_parts()
                    .iter()
                    .all(|part| *part == Part::Body && is_in_head)
            })
    });
    alert.rule.matched = matched;
    alert.rule.fragments = fragments;
}

fn is_among(place: &str, words: &[&str]) -> bool {
    let kind = place.split(':').next().unwrap_or(place).to_lowercase();
    words.iter().any(|word| kind.contains(word))
}
