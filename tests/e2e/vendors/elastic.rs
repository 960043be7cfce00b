//! Kibana's alert, note and case APIs in one space, and Elasticsearch's `_create`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::{ATTACK_QUERY, Service, StandIn, goes_round_the_loop, header, reply};
use crate::support::product::Installation;

const API_KEY: &str = "aWQ6a2V5";
const STREAM: &str = "logs-sentinelsandbox.verdict-default";

#[derive(Clone)]
struct Elastic {
    /// The destination's settings, apart from its address and key.
    settings: Value,
    cluster: Arc<Mutex<Cluster>>,
}

#[derive(Default)]
struct Cluster {
    alerts: BTreeMap<String, SecurityAlert>,
    /// Each with the id of its alert.
    notes: Vec<(String, String)>,
    /// Whether the notes of all alerts together have reached their limit.
    is_full_of_notes: bool,
    case_comments: Vec<String>,
    documents: BTreeMap<String, Value>,
}

#[derive(Default)]
struct SecurityAlert {
    tags: BTreeSet<String>,
    is_closed: bool,
}

impl Elastic {
    fn new(settings: Value) -> Self {
        Self {
            settings,
            cluster: Arc::default(),
        }
    }

    fn closing_alerts() -> Self {
        Self::new(json!({"kind": "kibana_alert", "space": "soc", "close_cleared": true}))
    }

    /// Raises an alert on an event, and gives the body of the rule's action.
    fn raise(&self, id: &str, mut event: Value) -> Value {
        self.cluster
            .lock()
            .unwrap()
            .alerts
            .insert(id.to_owned(), SecurityAlert::default());
        event["_id"] = json!(id);
        event["_index"] = json!(".internal.alerts-security.alerts-soc-000001");
        event["kibana"] = json!({"space_ids": ["soc"], "alert": {"uuid": id, "rule": {"name": "WAF: SQL injection"}}});
        json!({"space_id": "soc", "alerts": [event]})
    }
}

impl StandIn for Elastic {
    fn connector_kind(&self) -> &'static str {
        "elastic"
    }

    fn webhook(&self, n: usize) -> Value {
        self.raise(
            &format!("alert-{n}"),
            json!({"url": {"original": format!("/p?{ATTACK_QUERY}")}}),
        )
    }

    fn destination(&self, url: &str) -> Value {
        let mut settings = self.settings.clone();
        settings["url"] = json!(url);
        settings["api_key"] = json!(API_KEY);
        settings
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        if header(request, "authorization") != format!("ApiKey {API_KEY}") {
            return error(401);
        }
        if !request.body.is_empty() && header(request, "content-type") != "application/json" {
            return error(415);
        }
        let (mut cluster, body) = (
            self.cluster.lock().unwrap(),
            request.body_json().unwrap_or_default(),
        );
        if self.settings["kind"] == "elasticsearch_index" {
            cluster.elasticsearch(request, body)
        } else {
            cluster.kibana(request, &body).unwrap_or(error(400))
        }
    }

    fn shown(&self) -> Vec<String> {
        let cluster = self.cluster.lock().unwrap();
        let notes = cluster.notes.iter().map(|(_, note)| note.clone());
        notes
            .chain(cluster.case_comments.clone())
            .chain(cluster.documents.values().map(Value::to_string))
            .collect()
    }

    fn survives_a_lost_reply(&self) -> bool {
        true
    }
}

impl Cluster {
    /// `None` if the request fails Kibana's validation.
    fn kibana(&mut self, request: &Request, body: &Value) -> Option<ResponseTemplate> {
        if request.method != "GET" && header(request, "kbn-xsrf").is_empty() {
            return None;
        }
        let Some(route) = request.url.path().strip_prefix("/s/soc/api/") else {
            return Some(error(404));
        };
        let parameter = |name: &str| {
            request
                .url
                .query_pairs()
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1)
        };
        let answer = match (request.method.as_str(), route) {
            ("POST", "detection_engine/signals/tags") => {
                let (added, removed) = (
                    texts(&body["tags"]["tags_to_add"])?,
                    texts(&body["tags"]["tags_to_remove"])?,
                );
                added.is_disjoint(&removed).then_some(())?;
                self.update(&texts(&body["ids"])?, |alert| {
                    alert.tags = &(&alert.tags | &added) - &removed
                })
            }
            ("POST", "detection_engine/signals/status") => {
                let is_closed = body["status"].as_str()? == "closed";
                self.update(&texts(&body["signal_ids"])?, |alert| {
                    alert.is_closed = is_closed
                })
            }
            ("GET", "note") => {
                let id = parameter("documentIds")?;
                let notes = self
                    .notes
                    .iter()
                    .filter(|(alert, _)| *alert == id)
                    .map(|(_, note)| json!({"note": note}));
                json!({"notes": notes.collect::<Vec<_>>()})
            }
            ("PATCH", "note") if self.is_full_of_notes => {
                json!({"data": {"persistNote": {"code": 403, "note": body["note"]}}})
            }
            ("PATCH", "note") => {
                let note = &body["note"];
                note["timelineId"].as_str()?;
                self.notes.push((
                    note["eventId"].as_str()?.to_owned(),
                    note["note"].as_str()?.to_owned(),
                ));
                json!({"note": note})
            }
            ("GET", "cases/case-1") => json!({"id": "case-1", "owner": "securitySolution"}),
            ("GET", "cases/case-1/comments/_find") => {
                let size = parameter("perPage")?
                    .parse()
                    .ok()
                    .filter(|size| *size <= 100)?;
                let before = parameter("page")?.parse::<usize>().ok()?.checked_sub(1)? * size;
                let page = self.case_comments.iter().rev().skip(before).take(size);
                json!({"comments": page.map(|text| json!({"comment": text})).collect::<Vec<_>>()})
            }
            ("POST", "cases/case-1/comments") => {
                let is_valid = body["type"] == "user" && body["owner"] == "securitySolution";
                let comment = body["comment"]
                    .as_str()
                    .filter(|text| is_valid && text.len() <= 30_000)?;
                self.case_comments.push(comment.to_owned());
                json!({"id": "case-1"})
            }
            _ => return Some(error(404)),
        };
        Some(reply(200, answer))
    }

    /// An id that matches nothing is no error.
    fn update(&mut self, ids: &BTreeSet<String>, change: impl Fn(&mut SecurityAlert)) -> Value {
        let updated = self
            .alerts
            .iter_mut()
            .filter(|(id, _)| ids.contains(*id))
            .map(|(_, alert)| change(alert))
            .count();
        json!({"total": updated, "updated": updated, "version_conflicts": 0, "failures": []})
    }

    fn elasticsearch(&mut self, request: &Request, body: Value) -> ResponseTemplate {
        match (
            request.method.as_str(),
            &request.url.path().split('/').collect::<Vec<_>>()[1..],
        ) {
            ("POST", ["_security", "user", "_has_privileges"]) => reply(
                200,
                json!({"has_all_requested": body["index"][0]["names"] == json!([STREAM])}),
            ),
            ("PUT", [STREAM, "_create", id]) if self.documents.contains_key(*id) => error(409),
            ("PUT", [STREAM, "_create", id]) if body["@timestamp"].is_string() => {
                self.documents.insert((*id).to_owned(), body);
                reply(201, json!({"result": "created"}))
            }
            (_, [STREAM, ..]) => error(400),
            _ => error(403),
        }
    }
}

fn texts(array: &Value) -> Option<BTreeSet<String>> {
    serde_json::from_value(array.clone()).ok()
}

fn error(status: u16) -> ResponseTemplate {
    reply(status, json!({"statusCode": status}))
}

#[tokio::test]
async fn a_kibana_alert_goes_round_the_loop_and_an_attack_stays_open() {
    let elastic = Elastic::closing_alerts();
    goes_round_the_loop(elastic.clone()).await;
    for alert in elastic.cluster.lock().unwrap().alerts.values() {
        assert!(
            alert
                .tags
                .iter()
                .eq(["SentinelSandbox:SYNTHETIC_REPRODUCTION_SUCCESSFUL"])
                && !alert.is_closed
        );
    }
}

#[tokio::test]
async fn a_kibana_case_goes_round_the_loop() {
    goes_round_the_loop(Elastic::new(
        json!({"kind": "kibana_case", "space": "soc", "case_id": "case-1"}),
    ))
    .await;
}

#[tokio::test]
async fn an_elasticsearch_index_goes_round_the_loop() {
    goes_round_the_loop(Elastic::new(
        json!({"kind": "elasticsearch_index", "index": STREAM}),
    ))
    .await;
}

#[tokio::test]
async fn a_cleared_kibana_alert_is_closed_and_a_vanished_one_is_a_dead_letter() {
    let (elastic, installation) = (Elastic::closing_alerts(), Installation::embedded());
    let service = Service::start(elastic.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let request = json!({"method": "GET", "uri": "/p?name=O%27Brien", "headers": {"Host": "shop.example.com"}});
    let audit_record =
        json!({"transaction": {"time_stamp": "now", "request": request, "messages": []}});
    let event = json!({"event": {"original": audit_record.to_string()}});
    let [cleared, vanished] = ["cleared", "vanished"].map(|id| elastic.raise(id, event.clone()));
    elastic.cluster.lock().unwrap().alerts.remove("vanished");

    let mut jobs = Vec::new();
    for (action, state) in [(cleared, "delivered"), (vanished, "dead")] {
        let job = gateway.post(&connector, &action).await.job_ids().remove(0);
        gateway.job_when(&job, "/delivery/state", state).await;
        jobs.push(job);
    }
    assert!(elastic.cluster.lock().unwrap().alerts["cleared"].is_closed);
    assert_eq!(elastic.shown().len(), 1);
    super::overrule(&gateway, &jobs[0]).await;
    assert!(!elastic.cluster.lock().unwrap().alerts["cleared"].is_closed);
}

#[tokio::test]
async fn a_note_beyond_kibana_s_limit_names_the_setting_that_does_without() {
    let (elastic, installation) = (Elastic::closing_alerts(), Installation::embedded());
    elastic.cluster.lock().unwrap().is_full_of_notes = true;
    let service = Service::start(elastic.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let id = gateway
        .post(&connector, &elastic.webhook(0))
        .await
        .job_ids()
        .remove(0);
    let job = gateway.job_when(&id, "/delivery/state", "dead").await;
    let error = job["delivery"]["last_error"].as_str().unwrap();
    assert!(error.contains("set `note` to false"), "{error}");

    let mut destination = elastic.destination(&service.server.uri());
    destination["note"] = json!(false);
    installation.set("siem", &json!({"destination": destination}));
    installation.output(&["deliveries", "resend"], "");
    gateway.job_when(&id, "/delivery/state", "delivered").await;
}
