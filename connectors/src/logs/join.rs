//! Joins the records that a log wrote for one request.

use std::collections::HashMap;

use sentinelsandbox_model::{Alert, Fidelity, Part, Request, Rule};

use super::entry::LogEntry;
use super::hit::{self, RuleHit};

/// The most groups, and the most alerts in each, that an alert is compared with.
/// It bounds the work when many alerts share an id.
const MAX_COMPARED: usize = 16;

/// One alert for each request, in the order of their first records.
///
/// Alerts that share an id but disagree stay apart. This is for alerts that were read from logs:
/// one in the product's own schema must not be passed in.
pub fn joined(alerts: Vec<Alert>) -> Vec<Alert> {
    let mut groups: Vec<Vec<Alert>> = Vec::new();
    let mut positions_by_id: HashMap<String, Vec<usize>> = HashMap::new();
    for alert in alerts {
        let positions = positions_by_id.entry(alert.id.clone()).or_default();
        let mut candidates = positions.iter().take(MAX_COMPARED).copied();
        match candidates.find(|position| belongs_to(&groups[*position], &alert)) {
            Some(position) => groups[position].push(alert),
            None => {
                positions.push(groups.len());
                groups.push(vec![alert]);
            }
        }
    }
    groups.into_iter().filter_map(merged).collect()
}

fn belongs_to(group: &[Alert], alert: &Alert) -> bool {
    group
        .iter()
        .take(MAX_COMPARED)
        .all(|other| may_be_one_request(other, alert))
}

fn may_be_one_request(one: &Alert, other: &Alert) -> bool {
    if differ(&one.source_ip, &other.source_ip) {
        return false;
    }
    match (&one.request, &other.request) {
        (Some(one), Some(other)) => !contradict(one, other),
        _ => true,
    }
}

/// Whether two records cannot be of one request. A part that was not logged exactly may differ.
fn contradict(one: &Request, other: &Request) -> bool {
    let is_exact = |part| !one.fidelity.contains_key(&part) && !other.fidelity.contains_key(&part);
    differ(&one.method, &other.method)
        || differ(&one.body, &other.body)
        || (is_exact(Part::Path) && differ(&one.path, &other.path))
        || (is_exact(Part::Query) && differ(&one.query, &other.query))
        || (is_exact(Part::Headers) && differ(&one.headers, &other.headers))
}

/// Whether both are known, and are not the same.
fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}

/// One alert for the pieces of one request. The others only fill the gaps of the most faithful.
fn merged(mut pieces: Vec<Alert>) -> Option<Alert> {
    if pieces.len() == 1 {
        return pieces.pop();
    }
    let most_faithful = pieces.iter().min_by_key(|piece| fidelities(piece))?;
    let id = most_faithful.id.clone();
    let mut whole = LogEntry {
        request: most_faithful.request.clone(),
        ..LogEntry::default()
    };
    let mut fired = Vec::new();
    for piece in pieces {
        fired.extend(hit::fired_in(&piece.rule));
        whole.absorb(entry_of(piece));
    }
    let mut alert = whole.into_alert(|| id);
    hit::list_fired(&mut alert.rule, fired);
    Some(alert)
}

/// The fidelity of each part of an alert's request. The lowest is the best.
fn fidelities(alert: &Alert) -> [Fidelity; 4] {
    match &alert.request {
        Some(request) => Part::ALL.map(|part| request.fidelity_of(part)),
        None => [Fidelity::Absent; 4],
    }
}

fn entry_of(piece: Alert) -> LogEntry {
    LogEntry {
        id: Some(piece.id),
        time: piece.time,
        source_ip: piece.source_ip,
        blocked: piece.blocked,
        status: piece.status.map(|status| status.to_string()),
        request: piece.request,
        hits: hits_of(piece.rule),
        is_piece: true,
        is_outcome_doubtful: false,
    }
}

/// The hits that a rule sums up: its own, and one for each of its other classes.
fn hits_of(rule: Rule) -> Vec<RuleHit> {
    if rule == Rule::default() {
        return Vec::new();
    }
    let mut hits = vec![RuleHit {
        id: rule.id,
        name: rule.name,
        class: rule.class,
        locations: rule.matched.clone(),
        quotes: rule.fragments,
        ..RuleHit::default()
    }];
    for class in rule.other_classes {
        hits.push(RuleHit {
            class: Some(class),
            locations: rule.matched.clone(),
            ..RuleHit::default()
        });
    }
    hits
}
