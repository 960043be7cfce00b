//! Microsoft Entra, the managed identity endpoints and Sentinel's incidents API.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use url::form_urlencoded;
use wiremock::{MockServer, Request, ResponseTemplate};

use super::{ATTACK_QUERY, Service, StandIn, goes_round_the_loop, header, reply};
use crate::support::product::Installation;

const WORKSPACE: &str =
    "/subscriptions/s1/resourcegroups/rg/providers/microsoft.operationalinsights/workspaces/law";
const INCIDENTS: &str = "/providers/microsoft.securityinsights/incidents";
const SECRET: &str = "s3cret+&=~";
const HARMLESS_QUERY: &str = "name=O%27Brien";

#[derive(Clone, Copy, PartialEq)]
enum SignIn {
    ClientSecret,
    Vm,
    AppService,
}

#[derive(Clone)]
struct Sentinel {
    sign_in: SignIn,
    tenant: Arc<Mutex<Tenant>>,
}

#[derive(Default)]
struct Tenant {
    /// Only the newest token is good, and only until it is expired.
    token: Option<String>,
    incidents: BTreeMap<String, Incident>,
}

#[derive(Default)]
struct Incident {
    properties: Value,
    version: usize,
    alerts: Vec<Value>,
    comments: BTreeMap<String, String>,
    /// Someone else's edit, which lands between a sender's first read and its write.
    rival_owner: Option<Value>,
}

impl Sentinel {
    fn new(sign_in: SignIn) -> Self {
        Self {
            sign_in,
            tenant: Arc::default(),
        }
    }

    /// Adds an alert to an incident, which it opens if need be, and gives the incident trigger's body.
    fn raise(&self, name: &str, query: &str) -> Value {
        let mut tenant = self.tenant.lock().unwrap();
        let incident = tenant.incidents.entry(name.to_owned()).or_insert_with(|| Incident {
            properties: json!({"title": "WAF", "description": "Kept.", "severity": "High", "status": "New", "labels": []}),
            rival_owner: Some(json!({"assignedTo": "Ann"})),
            ..Incident::default()
        });
        let variable = format!("ARGS:{}", query.split('=').next().unwrap());
        let details = json!({
            "RequestUri": [format!("/p?{query}")], "HttpMethod": ["GET"], "RuleId": ["942100"], "MatchedVariable": [variable],
        });
        let extended =
            json!({"Event Grouping": "AlertPerEvent", "Custom Details": details.to_string()});
        let id = format!("{name}-alert-{}", incident.alerts.len());
        incident
            .alerts
            .push(json!({"properties": {"systemAlertId": id, "additionalData": extended}}));
        incident.version += 1;

        let mut object = incident.resource(name);
        object["properties"]["alerts"] = json!(incident.alerts);
        json!({"objectSchemaType": "Incident", "object": object})
    }

    fn properties(&self, name: &str) -> Value {
        self.tenant.lock().unwrap().incidents[name]
            .properties
            .clone()
    }

    fn grant(&self, request: &Request, tenant: &mut Tenant) -> ResponseTemplate {
        let token = uuid::Uuid::new_v4().to_string();
        let resource = format!("http://{}/arm/", header(request, "host"));
        let parameters = request.url.query().map_or(&request.body[..], str::as_bytes);
        let has = |name: &str, value: &str| {
            form_urlencoded::parse(parameters).any(|pair| pair.0 == name && pair.1 == value)
        };
        let asks = |version, name, value| {
            request.method == "GET"
                && has("api-version", version)
                && has("resource", &resource)
                && header(request, name) == value
        };
        let (is_valid, grant) = match self.sign_in {
            SignIn::ClientSecret => (
                request.method == "POST"
                    && header(request, "content-type") == "application/x-www-form-urlencoded"
                    && has("grant_type", "client_credentials")
                    && has("client_id", "app")
                    && has("client_secret", SECRET)
                    && has("scope", &format!("{resource}.default")),
                json!({"access_token": token, "expires_in": 3599}),
            ),
            SignIn::Vm => (
                asks("2018-02-01", "metadata", "true"),
                json!({"access_token": token, "expires_in": "86399"}),
            ),
            SignIn::AppService => (
                asks("2019-08-01", "x-identity-header", SECRET),
                json!({"access_token": token, "expires_on": (chrono::Utc::now().timestamp() + 3600).to_string()}),
            ),
        };
        if !is_valid {
            return error(400, "invalid_request");
        }
        tenant.token = Some(token);
        reply(200, grant)
    }
}

impl StandIn for Sentinel {
    fn connector_kind(&self) -> &'static str {
        "sentinel"
    }

    fn webhook(&self, n: usize) -> Value {
        self.raise(&format!("incident-{n}"), ATTACK_QUERY)
    }

    fn destination(&self, url: &str) -> Value {
        let mut settings = match self.sign_in {
            SignIn::ClientSecret => {
                json!({"tenant_id": "tenant", "client_id": "app", "client_secret": SECRET})
            }
            SignIn::Vm => json!({"managed_identity": "vm"}),
            SignIn::AppService => {
                json!({"managed_identity": "app_service", "identity_header": SECRET})
            }
        };
        for name in ["login", "arm", "identity"] {
            settings[format!("{name}_url")] = json!(format!("{url}/{name}"));
        }
        settings["kind"] = json!("sentinel_incident");
        settings["workspace_id"] = json!(WORKSPACE);
        settings["close_cleared"] = json!(true);
        settings
    }

    fn respond(&self, request: &Request) -> ResponseTemplate {
        let mut tenant = self.tenant.lock().unwrap();
        let path = request.url.path().to_lowercase();
        if path
            == if self.sign_in == SignIn::ClientSecret {
                "/login/tenant/oauth2/v2.0/token"
            } else {
                "/identity"
            }
        {
            return self.grant(request, &mut tenant);
        }
        if tenant
            .token
            .as_ref()
            .is_none_or(|token| header(request, "authorization") != format!("Bearer {token}"))
        {
            return error(401, "ExpiredAuthenticationToken");
        }
        if !request
            .url
            .query_pairs()
            .any(|(name, _)| name == "api-version")
        {
            return error(400, "MissingApiVersionParameter");
        }
        if !request.body.is_empty() && header(request, "content-type") != "application/json" {
            return error(415, "UnsupportedMediaType");
        }
        match path.strip_prefix(&format!("/arm{WORKSPACE}")) {
            Some("/providers/microsoft.authorization/permissions") => reply(
                200,
                json!({"value": [{"actions": ["Microsoft.SecurityInsights/incidents/*"], "notActions": []}]}),
            ),
            Some(INCIDENTS) => reply(200, json!({"value": []})),
            below => {
                let segments: Vec<_> = below
                    .and_then(|below| below.strip_prefix(INCIDENTS))
                    .unwrap_or("")
                    .split('/')
                    .collect();
                let ["", name, rest @ ..] = &segments[..] else {
                    return error(404, "NotFound");
                };
                tenant
                    .incidents
                    .get_mut(*name)
                    .map_or(error(404, "NotFound"), |incident| {
                        incident.respond(name, rest, request)
                    })
            }
        }
    }

    fn shown(&self) -> Vec<String> {
        self.tenant
            .lock()
            .unwrap()
            .incidents
            .values()
            .flat_map(|incident| incident.comments.values().cloned())
            .collect()
    }

    fn expire_tokens(&self) -> bool {
        self.tenant.lock().unwrap().token.take().is_some()
    }

    fn survives_a_lost_reply(&self) -> bool {
        true
    }
}

impl Incident {
    fn resource(&self, name: &str) -> Value {
        let mut properties = self.properties.clone();
        properties["additionalData"] = json!({"alertsCount": self.alerts.len()});
        json!({"id": format!("{WORKSPACE}{INCIDENTS}/{name}"), "name": name, "etag": self.etag(), "properties": properties})
    }

    fn etag(&self) -> String {
        format!("\"{}\"", self.version)
    }

    fn respond(&mut self, name: &str, below: &[&str], request: &Request) -> ResponseTemplate {
        let body = request.body_json::<Value>().unwrap_or_default();
        match (request.method.as_str(), below) {
            ("GET", []) => {
                let resource = self.resource(name);
                if let Some(owner) = self.rival_owner.take() {
                    self.properties["owner"] = owner;
                    self.version += 1;
                }
                reply(200, resource)
            }
            ("PUT", []) => self.replace(&body),
            ("POST", ["alerts"]) => reply(200, json!({"value": self.alerts})),
            ("GET", ["comments", id]) if self.comments.contains_key(*id) => {
                reply(200, json!({"name": id}))
            }
            ("PUT", ["comments", id]) => {
                self.comment(id, body["properties"]["message"].as_str().unwrap_or(""))
            }
            _ => error(404, "NotFound"),
        }
    }

    /// What the body leaves out is wiped, and with no etag it overwrites whatever is there.
    fn replace(&mut self, body: &Value) -> ResponseTemplate {
        let properties = &body["properties"];
        let lacks = |names: &[&str]| names.iter().any(|name| !properties[name].is_string());
        if lacks(&["title", "status", "severity"])
            || (properties["status"] == "Closed"
                && properties["classification"] != "Undetermined"
                && lacks(&["classification", "classificationReason"]))
        {
            return error(400, "BadRequest");
        }
        if body.get("etag").is_some_and(|etag| *etag != self.etag()) {
            return error(409, "Conflict");
        }
        self.properties = properties.clone();
        self.version += 1;
        reply(200, body.clone())
    }

    fn comment(&mut self, id: &str, message: &str) -> ResponseTemplate {
        if self.comments.contains_key(id) {
            return error(409, "Conflict");
        }
        if uuid::Uuid::try_parse(id).is_err()
            || !(1..=30_000).contains(&message.len())
            || self.comments.len() >= 100
        {
            return error(400, "BadRequest");
        }
        self.comments.insert(id.to_owned(), message.to_owned());
        self.version += 1;
        reply(201, json!({"name": id}))
    }
}

fn error(status: u16, code: &str) -> ResponseTemplate {
    reply(status, json!({"error": {"code": code}}))
}

#[tokio::test]
async fn sentinel_by_client_secret_goes_round_the_loop_and_loses_no_edit() {
    let sentinel = Sentinel::new(SignIn::ClientSecret);
    goes_round_the_loop(sentinel.clone()).await;
    for Incident { properties, .. } in sentinel.tenant.lock().unwrap().incidents.values() {
        assert_eq!(
            properties["labels"][0]["labelName"],
            "SentinelSandbox:SYNTHETIC_REPRODUCTION_SUCCESSFUL"
        );
        assert_eq!(
            [
                &properties["description"],
                &properties["owner"]["assignedTo"],
                &properties["status"]
            ],
            ["Kept.", "Ann", "New"]
        );
    }
}

#[tokio::test]
async fn sentinel_by_a_virtual_machine_s_identity_goes_round_the_loop() {
    goes_round_the_loop(Sentinel::new(SignIn::Vm)).await;
}

#[tokio::test]
async fn an_incident_is_closed_only_if_all_its_alerts_were_cleared() {
    let (sentinel, installation) = (Sentinel::new(SignIn::AppService), Installation::embedded());
    let service = Service::start(sentinel.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let deliver = async |trigger: &Value| {
        let jobs = gateway.post(&connector, trigger).await.job_ids();
        for job in &jobs {
            gateway.job_when(job, "/delivery/state", "delivered").await;
        }
        jobs
    };

    sentinel.raise("harmless", HARMLESS_QUERY);
    assert_eq!(
        deliver(&sentinel.raise("harmless", HARMLESS_QUERY))
            .await
            .len(),
        2
    );
    assert_eq!(
        (
            sentinel.shown().len(),
            &sentinel.properties("harmless")["status"]
        ),
        (1, &json!("Closed"))
    );

    let (created, updated) = (
        sentinel.raise("grown", HARMLESS_QUERY),
        sentinel.raise("grown", ATTACK_QUERY),
    );
    let first = deliver(&created).await;
    assert_eq!(sentinel.properties("grown")["labels"], json!([]));
    assert_eq!(deliver(&updated).await[..1], first);
    assert_eq!(
        (
            sentinel.shown().len(),
            &sentinel.properties("grown")["status"]
        ),
        (3, &json!("New"))
    );
}

#[tokio::test]
async fn a_low_incident_is_closed_if_asked_and_an_overruling_reopens_it() {
    let (sentinel, installation) = (Sentinel::new(SignIn::AppService), Installation::embedded());
    let service = Service::start(sentinel.clone()).await;
    let (connector, gateway) = (service.connect(&installation, "siem"), installation.serve());
    let mut destination = sentinel.destination(&service.server.uri());
    let deliver = async |name: &str| {
        let trigger = sentinel.raise(name, "site=https://example.org/about");
        let as_inclusion = trigger.to_string().replace("942100", "931130");
        let trigger: Value = serde_json::from_str(&as_inclusion).unwrap();
        let job = gateway.post(&connector, &trigger).await.job_ids().remove(0);
        let done = gateway.job_when(&job, "/delivery/state", "delivered").await;
        assert_eq!(done["priority"], "low", "{done}");
        job
    };
    deliver("before").await;
    assert_eq!(sentinel.properties("before")["status"], "New");

    destination["close_low"] = json!(true);
    installation.set("siem", &json!({"destination": destination}));
    let job = deliver("after").await;
    assert_eq!(
        sentinel.properties("after")["classification"],
        "Undetermined"
    );
    super::overrule(&gateway, &job).await;
    let reopened = sentinel.properties("after");
    assert!(reopened["status"] == "Active" && reopened["classification"].is_null());
}

#[tokio::test]
async fn a_managed_identity_s_token_is_not_asked_for_through_the_proxy() {
    for sign_in in [SignIn::Vm, SignIn::AppService] {
        let (service, proxy) = (
            Service::start(Sentinel::new(sign_in)).await,
            MockServer::start().await,
        );
        let installation = Installation::embedded().with("SENTINEL_OUTBOUND_PROXY", &proxy.uri());
        service.connect(&installation, "siem");
        installation.run(&["connector", "test", "siem"], "");

        let paths = async |server: &MockServer| {
            let requests = server.received_requests().await.unwrap();
            Vec::from_iter(requests.iter().map(|request| request.url.path().to_owned()))
        };
        assert_eq!(paths(&service.server).await, ["/identity"]);
        let proxied = paths(&proxy).await;
        assert!(
            matches!(&proxied[..], [path] if path.starts_with("/arm/")),
            "{proxied:?}"
        );
    }
}
