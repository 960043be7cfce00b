//! Splunk's HTTP Event Collector, and Enterprise Security on the management port.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use uuid::Uuid;
use wiremock::{Request, ResponseTemplate};

use super::{ATTACK_QUERY, Service, StandIn, goes_round_the_loop, header, reply};
use crate::support::product::Installation;

const TOKEN: &str = "0f6e1c9a-58b2-4d37-a4c1-93d7e2b8f015";
const INDEX: &str = "verdicts";
const ENVELOPE_KEYS: [&str; 7] = [
    "event",
    "time",
    "host",
    "source",
    "sourcetype",
    "index",
    "fields",
];
const NEW: &str = "1";
const CLOSED: &str = "5";

#[derive(Default)]
pub struct Collector {
    /// Whether its token has indexer acknowledgement turned on.
    uses_acks: bool,
    events: Mutex<Vec<String>>,
    /// For each channel, how often each of its events has been asked after.
    channels: Mutex<BTreeMap<Uuid, Vec<u32>>>,
}

impl StandIn for Collector {
    fn connector_kind(&self) -> &'static str {
        "splunk"
    }

    fn webhook(&self, n: usize) -> Value {
        let row = json!({"_time": n.to_string(), "http_method": "GET", "uri_path": "/p", "uri_query": ATTACK_QUERY});
        json!({"sid": "scheduler__soc__search__1", "search_name": "WAF - SQL injection", "result": row})
    }

    fn destination(&self, url: &str) -> Value {
        json!({"kind": "splunk_hec", "url": url, "token": TOKEN, "index": INDEX, "acknowledge": self.uses_acks})
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        let answer = match (request.method.as_str(), request.url.path()) {
            ("POST", "/services/collector/event") => self
                .admit(request)
                .and_then(|channel| self.index(request, channel)),
            ("POST", "/services/collector/ack") => self
                .admit(request)
                .and_then(|channel| self.acks(request, channel)),
            _ => Err((404, 404)),
        };
        answer.map_or_else(
            |(status, code)| reply(status, json!({"code": code})),
            |body| reply(200, body),
        )
    }

    fn shown(&self) -> Vec<String> {
        self.events.lock().unwrap().clone()
    }

    fn survives_a_lost_reply(&self) -> bool {
        false
    }
}

/// A status, and the collector's own code.
type Refusal = (u16, u16);

impl Collector {
    /// Checks the token, and gives the channel if the token needs one.
    fn admit(&self, request: &Request) -> Result<Option<Uuid>, Refusal> {
        match header(request, "authorization").split_once(' ') {
            Some(("Splunk", TOKEN)) => {}
            Some(("Splunk", _)) => return Err((403, 4)),
            Some(_) => return Err((401, 3)),
            None => return Err((401, 2)),
        }
        match header(request, "x-splunk-request-channel") {
            _ if !self.uses_acks => Ok(None),
            "" => Err((400, 10)),
            channel => channel.parse().map(Some).map_err(|_| (400, 11)),
        }
    }

    fn index(&self, request: &Request, channel: Option<Uuid>) -> Result<Value, Refusal> {
        // A batch is one envelope after another.
        for envelope in serde_json::Deserializer::from_slice(&request.body).into_iter() {
            self.index_event(&envelope.map_err(|_| (400, 6))?)?;
        }
        let mut answer = json!({"text": "Success", "code": 0});
        if let Some(channel) = channel {
            let mut channels = self.channels.lock().unwrap();
            let polls = channels.entry(channel).or_default();
            answer["ackId"] = json!(polls.len());
            polls.push(0);
        }
        Ok(answer)
    }

    fn index_event(&self, envelope: &BTreeMap<String, Value>) -> Result<(), Refusal> {
        let event = envelope.get("event").ok_or((400, 12))?;
        if envelope.get("index").is_some_and(|index| index != INDEX) {
            return Err((400, 7));
        }
        if event == "" {
            return Err((400, 13));
        }
        // An unknown key loses the event under a 200.
        if envelope
            .keys()
            .all(|key| ENVELOPE_KEYS.contains(&key.as_str()))
        {
            self.events.lock().unwrap().push(event.to_string());
        }
        Ok(())
    }

    /// Indexing takes a while, and an acknowledgement is given only once.
    fn acks(&self, request: &Request, channel: Option<Uuid>) -> Result<Value, Refusal> {
        let mut channels = self.channels.lock().unwrap();
        let polls = channels.entry(channel.ok_or((400, 14))?).or_default();
        let asked: BTreeMap<String, Vec<usize>> = request.body_json().map_err(|_| (400, 6))?;
        let mut acks = BTreeMap::new();
        for id in asked.get("acks").ok_or((400, 6))? {
            let count = polls
                .get_mut(*id)
                .map(|count| std::mem::replace(count, *count + 1));
            acks.insert(id, count == Some(1));
        }
        Ok(json!({"acks": acks}))
    }
}

#[derive(Clone, Default)]
struct EnterpriseSecurity {
    notables: Arc<Mutex<BTreeMap<String, Notable>>>,
}

#[derive(Default)]
struct Notable {
    comments: Vec<String>,
    is_closed: bool,
}

type Form = BTreeMap<String, String>;

impl EnterpriseSecurity {
    /// Raises a notable on a row, and gives the body that our alert action sends for it.
    fn raise(&self, n: usize, mut row: Value) -> Value {
        // Version 8 gives ids of both kinds.
        let ending = match n % 2 {
            0 => format!("{n:032x}"),
            _ => format!("time{}", 1_780_000_000 + n),
        };
        let event_id = format!("6F1B7C52-3A9D-4E08-B1C4-7D2E90A5F361@@notable@@{ending}");
        self.notables
            .lock()
            .unwrap()
            .insert(event_id.clone(), Notable::default());
        row["event_id"] = json!(event_id);
        row["rid"] = json!("0");
        json!({"sid": format!("scheduler__soc__notables__{n}"), "results": [row]})
    }

    fn update(&self, form: &Form) -> Option<Value> {
        let mut notables = self.notables.lock().unwrap();
        let Some(notable) = notables.get_mut(form.get("ruleUIDs")?) else {
            return Some(json!({"success": true, "success_count": 0, "failure_count": 0}));
        };
        match form.get("status").map(String::as_str) {
            Some(CLOSED) => notable.is_closed = true,
            Some(NEW) => notable.is_closed = false,
            Some(_) => return Some(json!("ValueError: Invalid status value.")),
            None => {}
        }
        notable.comments.extend(form.get("comment").cloned());
        Some(json!({"success": true, "success_count": 1, "failure_count": 0}))
    }

    /// Understands one search: the review history of a notable, filtered by a comment.
    fn search(&self, form: &Form) -> Option<Value> {
        (form.get("exec_mode")? == "oneshot" && form.get("output_mode")? == "json").then_some(())?;
        let terms = form
            .get("search")?
            .strip_prefix("| inputlookup incident_review_lookup where rule_id=")?;
        let [_, event_id, _, pattern, _] = terms.split('"').collect::<Vec<_>>().try_into().ok()?;
        let notables = self.notables.lock().unwrap();
        let comments = notables
            .get(event_id)
            .into_iter()
            .flat_map(|notable| &notable.comments);
        let found = comments.filter(|comment| comment.contains(pattern.trim_matches('*')));
        Some(
            json!({"results": found.map(|comment| json!({"comment": comment})).collect::<Vec<_>>()}),
        )
    }
}

impl StandIn for EnterpriseSecurity {
    fn connector_kind(&self) -> &'static str {
        "splunk"
    }

    fn webhook(&self, n: usize) -> Value {
        self.raise(
            n,
            json!({"http_method": "GET", "url": format!("shop.example.com/p?{ATTACK_QUERY}")}),
        )
    }

    fn destination(&self, url: &str) -> Value {
        json!({"kind": "splunk_notable", "url": url, "token": TOKEN, "close_cleared": true})
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        if header(request, "authorization").strip_prefix("Bearer ") != Some(TOKEN) {
            return ResponseTemplate::new(401);
        }
        let is_form = header(request, "content-type") == "application/x-www-form-urlencoded";
        let form: Form = url::form_urlencoded::parse(&request.body)
            .into_owned()
            .filter(|_| is_form)
            .collect();
        let wants_json = request
            .url
            .query_pairs()
            .any(|(name, value)| name == "output_mode" && value == "json");
        let answer = match (request.method.as_str(), request.url.path()) {
            ("POST", "/services/notable_update") => self.update(&form),
            ("POST", "/services/search/jobs") => self.search(&form),
            ("GET", _) if !wants_json => {
                return ResponseTemplate::new(200).set_body_string("<feed/>");
            }
            ("GET", "/services/alerts/reviewstatuses") => {
                Some(json!({"entry": [{"name": "1"}, {"name": CLOSED}]}))
            }
            ("GET", "/services/authentication/current-context") => Some(
                json!({"entry": [{"content": {"capabilities": ["search", "edit_notable_events"]}}]}),
            ),
            _ => return ResponseTemplate::new(404),
        };
        answer.map_or(ResponseTemplate::new(400), |body| reply(200, body))
    }

    fn shown(&self) -> Vec<String> {
        self.notables
            .lock()
            .unwrap()
            .values()
            .flat_map(|notable| notable.comments.clone())
            .collect()
    }

    fn survives_a_lost_reply(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_splunk_alert_goes_round_the_loop_to_the_collector() {
    goes_round_the_loop(Collector::default()).await;
}

#[tokio::test]
async fn a_splunk_alert_goes_round_the_loop_with_acknowledgement() {
    goes_round_the_loop(Collector {
        uses_acks: true,
        ..Collector::default()
    })
    .await;
}

#[tokio::test]
async fn a_notable_goes_round_the_loop_and_an_attack_stays_open() {
    let splunk = EnterpriseSecurity::default();
    goes_round_the_loop(splunk.clone()).await;
    assert!(
        !splunk
            .notables
            .lock()
            .unwrap()
            .values()
            .any(|notable| notable.is_closed)
    );
}

#[tokio::test]
async fn a_cleared_notable_is_closed_until_an_analyst_overrules() {
    let (splunk, installation) = (EnterpriseSecurity::default(), Installation::embedded());
    let service = Service::start(splunk.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let request = json!({"method": "GET", "uri": "/p?name=O%27Brien", "headers": {"Host": "shop.example.com"}});
    let raw = json!({"transaction": {"time_stamp": "now", "request": request}}).to_string();
    let jobs = gateway
        .post(&connector, &splunk.raise(0, json!({"_raw": raw})))
        .await
        .job_ids();
    gateway
        .job_when(&jobs[0], "/delivery/state", "delivered")
        .await;
    let is_closed = || {
        splunk
            .notables
            .lock()
            .unwrap()
            .values()
            .all(|it| it.is_closed)
    };
    assert!(is_closed());
    super::overrule(&gateway, &jobs[0]).await;
    assert!(!is_closed());

    // The replay is the job that an analyst has open, so its overruling must reopen too.
    for notable in splunk.notables.lock().unwrap().values_mut() {
        notable.is_closed = true;
    }
    let path = format!("/v1/jobs/{}/replay", jobs[0]);
    let replay = crate::support::http::send(gateway.as_admin(reqwest::Method::POST, &path)).await;
    let replay = replay.body["id"].as_str().unwrap();
    gateway
        .job_when(replay, "/delivery/state", "delivered")
        .await;
    super::overrule(&gateway, replay).await;
    assert!(!is_closed());
}

#[tokio::test]
async fn an_attack_keeps_open_a_notable_that_another_webhook_shares() {
    let (splunk, installation) = (EnterpriseSecurity::default(), Installation::embedded());
    let service = Service::start(splunk.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let harmless = "name=O%27Brien";
    for (n, (queries, closed_after_each)) in [
        ([harmless, ATTACK_QUERY], [true, false]),
        ([ATTACK_QUERY, harmless], [false, false]),
        ([harmless, "name=O%27Neil"], [true, true]),
    ]
    .into_iter()
    .enumerate()
    {
        let mut webhook = splunk.raise(n, json!({}));
        let event_id = webhook["results"][0]["event_id"]
            .as_str()
            .unwrap()
            .to_owned();
        for (query, is_closed) in queries.into_iter().zip(closed_after_each) {
            let request = json!({"method": "GET", "uri": format!("/p?{query}"), "headers": {"Host": "shop.example.com"}});
            let raw = json!({"transaction": {"time_stamp": "now", "request": request}});
            webhook["results"][0]["_raw"] = raw.to_string().into();
            let jobs = gateway.post(&connector, &webhook).await.job_ids();
            gateway
                .job_when(&jobs[0], "/delivery/state", "delivered")
                .await;
            let notables = splunk.notables.lock().unwrap();
            assert_eq!(notables[&event_id].is_closed, is_closed, "{n}: {query}");
        }
    }
}

#[tokio::test]
async fn a_verdict_that_splunk_alerts_on_makes_no_loop() {
    let (service, installation) = (
        Service::start(Collector::default()).await,
        Installation::embedded(),
    );
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let jobs = gateway
        .post(&connector, &service.stand_in.webhook(0))
        .await
        .job_ids();
    gateway
        .job_when(&jobs[0], "/delivery/state", "delivered")
        .await;

    let raw = service.stand_in.shown().remove(0);
    let mut row: Value = serde_json::from_str(&raw).unwrap();
    row["_raw"] = json!(raw);
    assert!(
        gateway
            .post(&connector, &json!({"sid": "2", "result": row}))
            .await
            .job_ids()
            .is_empty()
    );
}
