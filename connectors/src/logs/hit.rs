//! The rules that fired on a request, and how they are summed up as an alert's one rule.

use std::collections::HashSet;
use std::hash::Hash;

use sentinelsandbox_model::{Location, Rule};

use crate::record::class;

/// The entry of `rule.matched` for a match whose place the log does not give.
/// It names no part of a request, so every part must be whole before the alert is cleared.
const UNKNOWN_LOCATION: &str = "unknown";

/// One rule that fired.
#[derive(Default)]
pub struct RuleHit {
    pub id: String,
    pub name: Option<String>,
    pub class: Option<String>,
    /// Where it matched, in the words of `rule.matched`. It is empty if the log does not say.
    pub locations: Vec<String>,
    /// The values that it quoted, each after its location.
    pub quotes: Vec<(String, String)>,
}

impl RuleHit {
    /// A rule, with the class that its id or its words give it.
    pub fn new(id: Option<String>, name: Option<String>, labels: &[String]) -> Self {
        let id = id.unwrap_or_default();
        Self {
            class: class_of(&id, name.as_deref(), labels).map(str::to_owned),
            name: name.filter(|name| !name.is_empty()),
            id,
            ..Self::default()
        }
    }

    /// Like [`Self::new`], but `None` if the record names no rule at all.
    pub fn if_any(id: Option<String>, name: Option<String>, labels: &[String]) -> Option<Self> {
        let hit = Self::new(id, name, labels);
        let is_named = !hit.id.is_empty() || hit.name.is_some() || hit.class.is_some();
        is_named.then_some(hit)
    }

    /// A hit that only carries loose values: those that belong to no one request.
    ///
    /// They are replayed, and keep the alert from being cleared.
    pub fn loose(quotes: Vec<(String, String)>) -> Self {
        Self {
            quotes,
            ..Self::default()
        }
    }

    /// Whether it quotes values and says nothing of where they were.
    pub fn is_loose(&self) -> bool {
        self.locations.is_empty() && !self.quotes.is_empty()
    }

    /// Notes that it may also have matched somewhere that the log does not name.
    pub fn note_unknown_match(&mut self) {
        self.locations.push(UNKNOWN_LOCATION.to_owned());
    }

    /// Notes a location that matched, and its value if the log quotes it.
    pub fn note_match(&mut self, location: &str, value: Option<String>) {
        if self.objects_to_host(location) {
            self.locations.push("headers".to_owned());
            return;
        }
        self.locations.push(location.to_owned());
        if let Some(value) = value {
            self.quotes.push((location.to_owned(), value));
        }
    }

    /// Whether this is a protocol rule that matched the host, as the one against numeric hosts
    /// does. Such a rule does not say that the host is an attack's input.
    fn objects_to_host(&self, location: &str) -> bool {
        self.class.as_deref() == Some("protocol") && Location::parse(location).names_host()
    }
}

/// A rule's class: by its id, or else by its labels, its name or the words in its id.
fn class_of(id: &str, name: Option<&str>, labels: &[String]) -> Option<&'static str> {
    if class::only_totals(id) {
        return None;
    }
    class::of_rule_id(id)
        .or_else(|| labels.iter().find_map(|label| class::of_words(label)))
        .or_else(|| class::of_words(name?))
        .or_else(|| class::of_words(id))
}

/// All the rules that fired, as one. It is named after the first rule of the prevailing class.
pub fn summary(hits: Vec<RuleHit>) -> Rule {
    let (totals, detections): (Vec<_>, Vec<_>) = hits
        .into_iter()
        .partition(|hit| class::only_totals(&hit.id));
    let classes: Vec<_> = detections
        .iter()
        .filter_map(|hit| hit.class.as_deref())
        .collect();
    let prevailing = class::prevailing(&classes);

    let mut rule = Rule::default();
    rule.class = prevailing.map(str::to_owned);
    for other in distinct(classes) {
        if class::is_attack(other) && Some(other) != prevailing {
            rule.other_classes.push(other.to_owned());
        }
    }
    if let Some(leading) = detections
        .iter()
        .chain(&totals)
        .find(|hit| hit.class == rule.class)
    {
        rule.id = leading.id.clone();
        rule.name = leading.name.clone();
    }
    rule.matched = all_locations(&detections);
    rule.fragments = distinct(detections.into_iter().flat_map(|hit| hit.quotes));
    rule.fragments.retain(|(_, value)| !value.is_empty());
    rule
}

/// Everywhere that these rules matched. If only some of them say where, the rest count as unknown.
fn all_locations(hits: &[RuleHit]) -> Vec<String> {
    let mut locations: Vec<_> = hits.iter().flat_map(|hit| hit.locations.clone()).collect();
    if !locations.is_empty() && hits.iter().any(|hit| hit.locations.is_empty()) {
        locations.push(UNKNOWN_LOCATION.to_owned());
    }
    distinct(locations)
}

/// The items in their order, without repeats.
fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .filter(|item| seen.insert(item.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_protocol_rule_s_match_on_the_host_is_not_an_input() {
        for (id, expected) in [("920350", "headers"), ("942100", "REQUEST_HEADERS:Host")] {
            let mut hit = RuleHit::new(Some(id.to_owned()), None, &[]);
            hit.note_match("REQUEST_HEADERS:Host", None);
            assert_eq!(hit.locations, [expected]);
        }
    }
}
