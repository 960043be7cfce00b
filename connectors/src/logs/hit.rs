//! The rules that fired on a request, and how they are summed up as an alert's one rule.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use sentinelsandbox_model::{FiredRule, Location, Rule, UNKNOWN_PLACE};

use crate::record::class;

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
    /// The places that a chained rule's copies were taken from. They are shown and tuned by, but a
    /// client can imitate them, so no verdict rests on them.
    pub copied_from: Vec<String>,
    /// The values of the copies that do not say where they were taken from.
    pub copies: Vec<String>,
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
        self.locations.push(UNKNOWN_PLACE.to_owned());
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

    /// The rule as an alert lists it. `None` if the log does not name it.
    fn as_fired(&self) -> Option<FiredRule> {
        if self.id.is_empty() && self.name.is_none() {
            return None;
        }
        let mut fired = FiredRule::default();
        fired.id.clone_from(&self.id);
        fired.name.clone_from(&self.name);
        fired.class.clone_from(&self.class);
        fired.matched = self.places().cloned().collect();
        Some(fired)
    }

    /// The places that it is known to have matched, in itself or in a copy.
    pub fn places(&self) -> impl Iterator<Item = &String> {
        let places = self.locations.iter().chain(&self.copied_from);
        places.filter(|it| *it != UNKNOWN_PLACE)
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
    let fired: Vec<_> = hits.iter().filter_map(RuleHit::as_fired).collect();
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
    list_fired(&mut rule, fired);
    rule
}

/// Each rule that an alert's one rule sums up.
pub fn fired_in(rule: &Rule) -> Vec<FiredRule> {
    if !rule.fired.is_empty() {
        return rule.fired.clone();
    }
    let only = RuleHit {
        id: rule.id.clone(),
        name: rule.name.clone(),
        class: rule.class.clone(),
        locations: rule.matched.clone(),
        ..RuleHit::default()
    };
    Vec::from_iter(only.as_fired())
}

/// Lists the rules that fired, each once with all of its places, unless the summary says as much.
pub fn list_fired(rule: &mut Rule, all: Vec<FiredRule>) {
    let mut listed: Vec<FiredRule> = Vec::new();
    let mut positions = HashMap::new();
    for fired in all {
        let identity = (fired.id.clone(), fired.name.clone());
        let position = *positions.entry(identity).or_insert(listed.len());
        match listed.get_mut(position) {
            Some(earlier) => earlier.matched.extend(fired.matched),
            None => listed.push(fired),
        }
    }
    for fired in &mut listed {
        fired.matched = distinct(std::mem::take(&mut fired.matched));
    }
    rule.fired.clear();
    if listed != fired_in(rule) {
        rule.fired = listed;
    }
}

/// Everywhere that these rules matched. If only some of them say where, the rest count as unknown.
fn all_locations(hits: &[RuleHit]) -> Vec<String> {
    let mut locations: Vec<_> = hits.iter().flat_map(|hit| hit.locations.clone()).collect();
    if !locations.is_empty() && hits.iter().any(|hit| hit.locations.is_empty()) {
        locations.push(UNKNOWN_PLACE.to_owned());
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
