//! Reads the body of a playbook's incident trigger or alert trigger.

use std::collections::HashSet;

use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::details::distinct_values;
use super::origin::{INCIDENT, WHOLE_ALERT};
use super::security_alert::SecurityAlert;
use crate::delivery::annotation;
use crate::intake::{Intake, Received, Unreadable};
use crate::logs;
use crate::record::limits::{self, Built, shared};
use crate::record::{Decoder, JsonFields, digest_id, json, only, target};

/// Whether a document is the body of either trigger.
pub fn recognises(document: &Value) -> bool {
    incident_in(JsonFields(document)).is_some() || is_alert_trigger(JsonFields(document))
}

/// The alerts in a trigger's body, or in a log's row that a playbook has sent by itself.
pub fn read(document: &Value, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    let body = JsonFields(document);
    if let Some(incident) = incident_in(body) {
        if is_our_own_update(body) {
            return Ok(Vec::new());
        }
        return read_incident(body, incident, intake);
    }
    if is_alert_trigger(body) {
        return read_alert_trigger(body, intake);
    }
    match intake.alert_in(body) {
        Some(alert) => Ok(vec![alert.into()]),
        None => Err(Unreadable(
            "the body holds no Sentinel incident or alert: send @triggerBody(), and run the \
             playbook from an incident, since Run Trigger starts it with none"
                .to_owned(),
        )),
    }
}

/// The incident in a trigger's `object`, or that object sent by itself.
fn incident_in(body: JsonFields) -> Option<JsonFields> {
    if let Some(object) = body.get("object").map(JsonFields)
        && is_incident(object)
    {
        return Some(object);
    }
    is_incident(body).then_some(body)
}

fn is_incident(object: JsonFields) -> bool {
    if !object.has("properties") {
        return false;
    }
    let id = object.text("id").unwrap_or_default().to_lowercase();
    id.contains("/microsoft.securityinsights/incidents/")
}

/// Whether a body is an alert trigger's.
///
/// A request can plant fields in a log record, which must still be read as the record that it is.
fn is_alert_trigger(body: JsonFields) -> bool {
    body.first(&["SystemAlertId"]).is_some() && logs::from_fields(body, Decoder::Lossy).is_none()
}

/// Whether an incident was sent only because we added a comment or a label to it.
///
/// Answering that, even with the old verdicts, would make a playbook comment again.
fn is_our_own_update(body: JsonFields) -> bool {
    if body.list("incidentUpdates.alerts").next().is_some() {
        return false;
    }
    let mut added = Vec::new();
    for comment in body.list("incidentUpdates.comments") {
        added.push(
            comment
                .first(&["properties.message", "message"])
                .unwrap_or_default(),
        );
    }
    for label in body.list("incidentUpdates.labels") {
        added.push(label.first(&["labelName"]).unwrap_or_default());
    }
    let is_ours = |text: &String| {
        text.trim_start_matches("<p>")
            .starts_with(annotation::PREFIX)
    };
    !added.is_empty() && added.iter().all(is_ours)
}

fn read_incident(
    body: JsonFields,
    incident: JsonFields,
    intake: Intake,
) -> Result<Vec<Received>, Unreadable> {
    let listed = incident
        .list("properties.alerts")
        .chain(body.list("incidentUpdates.alerts"));
    let listed = Vec::from_iter(listed);
    limits::check_count(listed.len())?;
    let mut alerts: Vec<_> = listed.into_iter().map(SecurityAlert::new).collect();
    let mut seen = HashSet::new();
    alerts.retain(|alert| seen.insert(alert.id()));
    // An incident that lists no alerts still gets a verdict, as if it were one.
    if alerts.is_empty() {
        alerts.push(SecurityAlert::new(incident));
    }

    let id = shared(&incident.text("id").unwrap_or_default());
    let name = id.rsplit('/').next().unwrap_or_default().to_lowercase();
    let entities: Vec<_> = incident.list("properties.relatedEntities").collect();
    let mut all = read_alerts(&name, &alerts, &entities, intake)?;
    for Received { origin, .. } in &mut all {
        origin.insert(INCIDENT.to_owned(), id.clone());
    }
    Ok(all)
}

fn read_alert_trigger(body: JsonFields, intake: Intake) -> Result<Vec<Received>, Unreadable> {
    let alert = SecurityAlert::new(body);
    let entities = json::embedded(body, &["Entities"]);
    let entities: Vec<_> = json::elements(&entities).collect();
    let mut all = read_alerts(&alert.id(), &[alert], &entities, intake)?;
    // Only here is an address known to be the alert's own. An incident's may be any alert's, and
    // they change with each update.
    let source_ip = only(entity_values(&entities, "address"))
        .as_deref()
        .map(shared);
    for Received { alert, .. } in &mut all {
        if alert.source_ip.is_none() {
            alert.source_ip.clone_from(&source_ip);
        }
    }
    Ok(all)
}

/// Our alerts for some of Sentinel's. Where those do not carry all their requests, the URLs among
/// the entities are read too.
///
/// `owner` names what the entities belong to: an alert, or an incident that pools its alerts'.
fn read_alerts(
    owner: &str,
    alerts: &[SecurityAlert],
    entities: &[JsonFields],
    intake: Intake,
) -> Result<Vec<Received>, Unreadable> {
    let mut built = Built::default();
    let mut all = Vec::new();
    let mut not_whole = Vec::new();
    let mut without_requests = Vec::new();
    for alert in alerts {
        let recovered = alert.recover(intake);
        if !recovered.is_whole {
            not_whole.push(alert);
        }
        if recovered.alerts.is_empty() {
            without_requests.push(alert);
        }
        for ours in recovered.alerts {
            built.add(&ours)?;
            let mut received = Received::from(ours);
            if recovered.is_whole {
                received.origin.insert(WHOLE_ALERT.to_owned(), alert.id());
            }
            all.push(received);
        }
    }

    // The oldest describes the URLs, so that an update that adds alerts describes them the same.
    let Some(oldest) = not_whole
        .iter()
        .min_by_key(|alert| (alert.raised_at(), alert.id()))
    else {
        return Ok(all);
    };
    let urls = unseen_urls(entities, &all);
    if urls.is_empty() {
        // With nothing to replay, each still gets a verdict that says so.
        for alert in without_requests {
            all.push(alert.described(Alert::default(), alert.id()).into());
        }
    }
    for url in urls {
        let id = format!("{owner}/{}", digest_id(&url));
        let mut alert = oldest.described(Alert::default(), id);
        alert.request = Some(target::request_for(&url));
        built.add(&alert)?;
        all.push(alert.into());
    }
    Ok(all)
}

/// The URL entities that no alert's own request accounts for.
fn unseen_urls(entities: &[JsonFields], all: &[Received]) -> Vec<String> {
    let mut seen = HashSet::new();
    for received in all {
        if let Some(request) = &received.alert.request {
            seen.insert((request.path.clone(), request.query.clone()));
        }
    }
    let mut urls = entity_values(entities, "url");
    urls.retain(|url| {
        let request = target::request_for(url);
        !seen.contains(&(request.path, request.query))
    });
    urls
}

/// The distinct values that the entities have under a name.
fn entity_values(entities: &[JsonFields], name: &str) -> Vec<String> {
    let nested = format!("properties.{name}");
    let fields = entities
        .iter()
        .filter_map(|entity| entity.get(&nested).or_else(|| entity.get(name)));
    distinct_values(fields)
}
