//! Reads the body of a playbook's incident trigger or alert trigger.

use std::collections::HashSet;

use sentinelsandbox_engine::{Alert, Request};
use serde_json::Value;

use super::security_alert::SecurityAlert;
use super::{INCIDENT, WHOLE_ALERT, details};
use crate::annotation::SIGNATURE;
use crate::fields::Fields;
use crate::intake::{self, Origin, Reading, Received, Unreadable};
use crate::{logs, target};

pub fn recognises(document: &Value) -> bool {
    incident_in(Fields(document)).is_some() || is_alert_trigger(Fields(document))
}

pub fn read(document: &Value, reading: &Reading) -> Result<Vec<Received>, Unreadable> {
    let body = Fields(document);
    if let Some(incident) = incident_in(body) {
        return Ok(if is_our_own_update(body) {
            Vec::new()
        } else {
            read_incident(body, incident, reading)
        });
    }
    if is_alert_trigger(body) {
        return Ok(read_alert_trigger(body, reading));
    }
    let alert = intake::alert_in(body, reading).ok_or_else(|| {
        Unreadable(
            "the body holds no Sentinel incident or alert: send @triggerBody(), and run the playbook from an \
             incident, since Run Trigger starts it with none"
                .to_owned(),
        )
    })?;
    Ok(vec![alert.into()])
}

/// A trigger's `object`, or that object sent by itself.
fn incident_in(body: Fields) -> Option<Fields> {
    let is_incident = |object: &Fields| {
        let has_id = |id: String| {
            id.to_lowercase()
                .contains("/microsoft.securityinsights/incidents/")
        };
        object.has("properties") && object.text("id").is_some_and(has_id)
    };
    [body.get("object").map(Fields), Some(body)]
        .into_iter()
        .flatten()
        .find(is_incident)
}

/// A request can plant fields in a log record, which must then still be read as the log record that it is.
fn is_alert_trigger(body: Fields) -> bool {
    body.first(&["SystemAlertId"]).is_some() && logs::from_fields(body).is_none()
}

/// Answering our own comment or label, even with the old verdicts, would make a playbook comment again.
fn is_our_own_update(body: Fields) -> bool {
    let added = |list, text| {
        body.list(list)
            .map(move |item| item.first(text).unwrap_or_default())
    };
    let mut texts = added(
        "incidentUpdates.comments",
        &["properties.message", "message"][..],
    )
    .chain(added("incidentUpdates.labels", &["labelName"][..]))
    .peekable();
    body.list("incidentUpdates.alerts").next().is_none()
        && texts.peek().is_some()
        && texts.all(|text| text.trim_start_matches("<p>").starts_with(SIGNATURE))
}

fn read_incident(body: Fields, incident: Fields, reading: &Reading) -> Vec<Received> {
    let id = incident.text("id").unwrap_or_default();
    let listed = incident
        .list("properties.alerts")
        .chain(body.list("incidentUpdates.alerts"));
    let mut seen = HashSet::new();
    let mut alerts: Vec<_> = listed
        .map(SecurityAlert::new)
        .filter(|alert| seen.insert(alert.id()))
        .collect();
    if alerts.is_empty() {
        alerts.push(SecurityAlert::new(incident));
    }
    let entities: Vec<_> = incident.list("properties.relatedEntities").collect();
    let name = id.rsplit('/').next().unwrap_or_default().to_lowercase();
    let mut received = read_alerts(&name, &alerts, &entities, reading);
    for one in &mut received {
        one.origin.insert(INCIDENT.to_owned(), id.clone());
    }
    received
}

fn read_alert_trigger(body: Fields, reading: &Reading) -> Vec<Received> {
    let (alert, entities) = (
        SecurityAlert::new(body),
        logs::embedded(body, &["Entities"]),
    );
    let entities: Vec<_> = logs::elements(&entities).collect();
    let mut received = read_alerts(&alert.id(), &[alert], &entities, reading);
    // These are the alert's own. An incident's addresses may be any alert's, and change with each update.
    let source_ip = details::only(entity_values(&entities, "address"));
    for Received { alert, .. } in &mut received {
        alert.source_ip = alert.source_ip.take().or_else(|| source_ip.clone());
    }
    received
}

/// `owner` names what the entities belong to: an incident pools those of all its alerts.
fn read_alerts(
    owner: &str,
    alerts: &[SecurityAlert],
    entities: &[Fields],
    reading: &Reading,
) -> Vec<Received> {
    let mut received = Vec::new();
    let mut lacking = Vec::new();
    for alert in alerts {
        let found = alert.recover(reading);
        if !found.is_whole {
            lacking.push((alert, found.alerts.is_empty()));
        }
        let origin: Origin = found
            .is_whole
            .then(|| (WHOLE_ALERT.to_owned(), alert.id()))
            .into_iter()
            .collect();
        received.extend(found.alerts.into_iter().map(|alert| Received {
            alert,
            origin: origin.clone(),
        }));
    }
    // The oldest, so that an update that adds alerts describes the same URLs in the same way.
    let Some((oldest, _)) = lacking
        .iter()
        .min_by_key(|(alert, _)| (alert.raised_at(), alert.id()))
    else {
        return received;
    };
    let urls = unseen_urls(entities, &received);
    if urls.is_empty() {
        let empty = lacking.iter().filter(|(_, is_empty)| *is_empty);
        received.extend(
            empty.map(|(alert, _)| Received::from(alert.described(Alert::default(), alert.id()))),
        );
    }
    for url in urls {
        let mut alert = oldest.described(
            Alert::default(),
            format!("{owner}/{}", intake::digest_id(&url)),
        );
        alert.request = Some(target::request_for(&url));
        received.push(alert.into());
    }
    received
}

/// The URL entities that no alert's own request accounts for.
fn unseen_urls(entities: &[Fields], received: &[Received]) -> Vec<String> {
    let target_of = |request: &Request| (request.path.clone(), request.query.clone());
    let seen: HashSet<_> = received
        .iter()
        .filter_map(|one| one.alert.request.as_ref())
        .map(target_of)
        .collect();
    let mut urls = entity_values(entities, "url");
    urls.retain(|url| !seen.contains(&target_of(&target::request_for(url))));
    urls
}

fn entity_values(entities: &[Fields], name: &str) -> Vec<String> {
    let nested = format!("properties.{name}");
    details::distinct_values(
        entities
            .iter()
            .filter_map(|entity| entity.get(&nested).or_else(|| entity.get(name))),
    )
}
