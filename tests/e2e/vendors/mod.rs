//! One contract for every vendor: an alert goes in, and its verdict is shown once, whatever the weather.

mod elastic;
mod generic;
mod sentinel;
mod shuffle;
pub mod splunk;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::product::{Connector, Installation, Server};
use crate::support::{REPRODUCED, eventually};

/// A query that reproduces. No part of it may reach a vendor.
pub const ATTACK_QUERY: &str = "PLANTED=1%27%20OR%20%27PLANTED%27%3D%27PLANTED";
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// A vendor that we cannot run. It refuses what the real service refuses.
pub trait StandIn: Send + Sync + 'static {
    fn connector_kind(&self) -> &'static str;

    /// What the vendor sends for its `n`th alert, whose request has [`ATTACK_QUERY`]. Each is a new alert or incident.
    fn webhook(&self, n: usize) -> Value;

    /// The destination's settings, with every address under `url`.
    fn destination(&self, url: &str) -> Value;

    fn respond(&self, request: &Request) -> ResponseTemplate;

    /// The text of each event, comment or document that an analyst would see.
    fn shown(&self) -> Vec<String>;

    /// Expires the tokens that it has issued, if it issues any. The gateway must then get a new one by itself.
    fn expire_tokens(&self) -> bool {
        false
    }

    /// Whether its API lets a sender find out that a write whose reply was lost got through.
    fn survives_a_lost_reply(&self) -> bool;
}

/// A header's value, or nothing.
pub fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request
        .headers
        .get(name)
        .map_or("", |value| value.to_str().unwrap())
}

pub fn reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

#[derive(Clone, Copy, PartialEq)]
enum Weather {
    Fair,
    Outage,
    Throttled,
    Unauthorized,
    /// The write that shows a verdict is carried out, and its reply is lost.
    LostReply,
}

/// A stand-in on loopback, with the weather between it and the gateway.
pub struct Service {
    pub stand_in: Arc<dyn StandIn>,
    pub server: MockServer,
    weather: Arc<Mutex<Weather>>,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Service {
    pub async fn start(stand_in: impl StandIn) -> Self {
        let service = Self {
            stand_in: Arc::new(stand_in),
            server: MockServer::start().await,
            weather: Arc::new(Mutex::new(Weather::Fair)),
            arrivals: Arc::default(),
        };
        let (stand_in, weather, arrivals) = (
            service.stand_in.clone(),
            service.weather.clone(),
            service.arrivals.clone(),
        );
        let respond = move |request: &Request| {
            arrivals.lock().unwrap().push(Instant::now());
            let mut weather = weather.lock().unwrap();
            match *weather {
                Weather::Fair => stand_in.respond(request),
                Weather::Outage => ResponseTemplate::new(503).set_body_string("<html>down</html>"),
                Weather::Unauthorized => ResponseTemplate::new(401),
                Weather::Throttled => {
                    *weather = Weather::Fair;
                    ResponseTemplate::new(429)
                        .insert_header("retry-after", RETRY_AFTER.as_secs().to_string())
                }
                Weather::LostReply => {
                    let (before, reply) = (stand_in.shown().len(), stand_in.respond(request));
                    if stand_in.shown().len() == before {
                        return reply;
                    }
                    *weather = Weather::Fair;
                    ResponseTemplate::new(502)
                }
            }
        };
        Mock::given(wiremock::matchers::any())
            .respond_with(respond)
            .mount(&service.server)
            .await;
        service
    }

    /// Adds a connector that writes back to this service.
    pub fn connect(&self, installation: &Installation, name: &str) -> Connector {
        let connector = installation.add_connector(name, self.stand_in.connector_kind(), &[]);
        installation.set(
            name,
            &json!({"destination": self.stand_in.destination(&self.server.uri())}),
        );
        connector
    }

    fn set(&self, weather: Weather) {
        self.arrivals.lock().unwrap().clear();
        *self.weather.lock().unwrap() = weather;
    }
}

/// Overrules a job as a real attack, and waits until that has been delivered.
pub async fn overrule(gateway: &Server, job: &str) {
    let request = gateway.as_admin(reqwest::Method::POST, &format!("/v1/jobs/{job}/overrule"));
    let overruling = json!({"verdict": crate::support::REPRODUCED, "reason": "it worked"});
    crate::support::http::send(request.body(overruling.to_string())).await;
    gateway
        .job_when(job, "/deliveries/1/state", "delivered")
        .await;
}

pub async fn goes_round_the_loop(stand_in: impl StandIn) {
    let (service, installation) = (Service::start(stand_in).await, Installation::embedded());
    let connector = service.connect(&installation, "siem");
    let mut jobs = Vec::new();
    let mut alert = async |gateway: &Server, weather| {
        service.set(weather);
        let [job] = gateway
            .post(&connector, &service.stand_in.webhook(jobs.len()))
            .await
            .job_ids()
            .try_into()
            .unwrap();
        jobs.push(job.clone());
        job
    };
    let delivered = async |gateway: &Server, job: &str| {
        gateway.job_when(job, "/delivery/state", "delivered").await
    };

    installation.output(&["connector", "test", "siem"], "");
    let gateway = installation.serve();
    assert_eq!(
        delivered(&gateway, &alert(&gateway, Weather::Fair).await).await["verdict"],
        REPRODUCED
    );

    delivered(&gateway, &alert(&gateway, Weather::Throttled).await).await;
    let arrivals = service.arrivals.lock().unwrap().clone();
    assert!(
        arrivals[1] - arrivals[0] >= RETRY_AFTER,
        "Retry-After was not heeded"
    );

    let job = alert(&gateway, Weather::Outage).await;
    eventually("a try has failed", async || {
        gateway.job(&job).await["delivery"]["last_error"].is_string()
    })
    .await;
    drop(gateway);
    service.set(Weather::Fair);
    let gateway = installation.serve();
    delivered(&gateway, &job).await;

    if service.stand_in.expire_tokens() {
        delivered(&gateway, &alert(&gateway, Weather::Fair).await).await;
    }
    let job = alert(&gateway, Weather::Unauthorized).await;
    gateway.job_when(&job, "/delivery/state", "dead").await;
    assert!(
        installation
            .output(&["deliveries", "list"], "")
            .contains(&job)
    );
    assert!(
        !installation
            .run(&["connector", "test", "siem"], "")
            .status
            .success()
    );
    service.set(Weather::Fair);
    installation.output(&["deliveries", "resend"], "");
    delivered(&gateway, &job).await;

    if service.stand_in.survives_a_lost_reply() {
        assert_eq!(
            delivered(&gateway, &alert(&gateway, Weather::LostReply).await).await["delivery"]["attempts"],
            2
        );
    }
    gateway.stop();

    let shown = service.stand_in.shown();
    assert_eq!(shown.len(), jobs.len(), "{shown:#?}");
    for job in &jobs {
        assert_eq!(
            shown
                .iter()
                .filter(|text| text.contains(job) && text.contains(REPRODUCED))
                .count(),
            1,
            "{shown:#?}"
        );
    }
    let requests = service.server.received_requests().await.unwrap();
    assert!(
        !requests
            .iter()
            .any(|request| String::from_utf8_lossy(&request.body).contains("PLANTED"))
    );
}
