//! Joins the records that a log wrote for one request.

use std::collections::HashMap;

use sentinelsandbox_engine::{Alert, Fidelity, Part, Request, Rule};

use super::entry::{Entry, Hit};

/// How many requests with one id are told apart before the rest are left as they are.
const MOST_PER_ID: usize = 16;

/// One alert per request, in the order of their first records. Alerts that share an id but disagree stay apart.
///
/// It is for alerts read from logs: one in the product's own schema should not be passed in.
pub(crate) fn joined(alerts: Vec<Alert>) -> Vec<Alert> {
    let mut groups: Vec<Vec<Alert>> = Vec::new();
    let mut by_id: HashMap<String, Vec<usize>> = HashMap::new();
    for alert in alerts {
        let known = by_id.entry(alert.id.clone()).or_default();
        let fits = |group: &&usize| {
            groups[**group]
                .iter()
                .take(MOST_PER_ID)
                .all(|other| agree(other, &alert))
        };
        match known.iter().take(MOST_PER_ID).find(fits) {
            Some(group) => groups[*group].push(alert),
            None => {
                known.push(groups.len());
                groups.push(vec![alert]);
            }
        }
    }
    groups.into_iter().filter_map(merged).collect()
}

fn agree(one: &Alert, other: &Alert) -> bool {
    let differ = |one: &Option<String>, other: &Option<String>| {
        one.is_some() && other.is_some() && one != other
    };
    let conflict = |one: &Request, other: &Request| {
        let is_exact =
            |part| !one.fidelity.contains_key(&part) && !other.fidelity.contains_key(&part);
        differ(&one.method, &other.method)
            || differ(&one.body, &other.body)
            || (is_exact(Part::Path) && differ(&one.path, &other.path))
            || (is_exact(Part::Query) && differ(&one.query, &other.query))
            || (is_exact(Part::Headers)
                && one.headers.is_some()
                && other.headers.is_some()
                && one.headers != other.headers)
    };
    !differ(&one.source_ip, &other.source_ip)
        && !one
            .request
            .as_ref()
            .zip(other.request.as_ref())
            .is_some_and(|(one, other)| conflict(one, other))
}

fn merged(mut pieces: Vec<Alert>) -> Option<Alert> {
    if pieces.len() == 1 {
        return pieces.pop();
    }
    // The others only fill the gaps of the most faithful request.
    let flaws = |alert: &Alert| {
        Part::ALL.map(|part| {
            alert
                .request
                .as_ref()
                .map_or(Fidelity::Absent, |request| request.fidelity_of(part))
        })
    };
    let request = pieces
        .iter()
        .min_by_key(|alert| flaws(alert))?
        .request
        .clone();
    let mut whole = Entry {
        request,
        ..Entry::default()
    };
    pieces
        .into_iter()
        .for_each(|piece| whole.absorb(entry_of(piece)));
    let id = whole.id.clone()?;
    Some(whole.into_alert(|| id))
}

fn entry_of(alert: Alert) -> Entry {
    let rule = Some(alert.rule).filter(|rule| *rule != Rule::default());
    Entry {
        id: Some(alert.id),
        time: alert.time,
        source_ip: alert.source_ip,
        blocked: alert.blocked,
        status: alert.status.map(|status| status.to_string()),
        request: alert.request,
        hits: rule.into_iter().flat_map(hits_of).collect(),
        is_piece: true,
    }
}

fn hits_of(
    Rule {
        id,
        name,
        class,
        other_classes,
        matched,
        fragments,
        ..
    }: Rule,
) -> Vec<Hit> {
    let other = |class| Hit {
        class: Some(class),
        places: matched.clone(),
        ..Hit::default()
    };
    let others = Vec::from_iter(other_classes.into_iter().map(other));
    std::iter::once(Hit {
        id,
        name,
        class,
        places: matched,
        quotes: fragments,
    })
    .chain(others)
    .collect()
}
