//! Checks one run's requests against the policy, and makes those that pass.

use std::error::Error;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, Response, redirect};
use sentinelsandbox_protocol::deep::{Answer, Fetch, HttpRequest};
use sha2::{Digest, Sha256};
use tokio::net::lookup_host;
use tokio::time::timeout;
use url::Url;

use super::attempt::EgressAttempt;
use super::policy::{EgressSettings, normal_name};
use crate::mirror::{METHOD_HEADERS, as_cgi_reads};

const LOOKUP_WAIT: Duration = Duration::from_secs(5);
const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// In characters.
const LONGEST_SHOWN: usize = 400;

/// Headers that belong to one connection, and so to neither the other nor the program.
const CONNECTION_HEADERS: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// Headers by which a request could claim another name or length than was checked.
const OVERRIDING_HEADERS: [&str; 5] = [
    "content-length",
    "forwarded",
    "host",
    "x-forwarded-host",
    "x-host",
];

/// What is left of one run's allowance.
pub struct Relay<'a> {
    policy: &'a EgressSettings,
    requests_left: u32,
    bytes_to_send: usize,
    bytes_to_receive: usize,
    started: Instant,
    run_time: Duration,
}

/// A request that may leave, and the only addresses that it may go to.
struct Passed {
    request: Request,
    addresses: Vec<SocketAddr>,
}

impl<'a> Relay<'a> {
    pub fn new(policy: &'a EgressSettings, run_time: Duration) -> Self {
        Self {
            policy,
            requests_left: policy.requests,
            bytes_to_send: policy.sent_bytes,
            bytes_to_receive: policy.received_bytes,
            started: Instant::now(),
            run_time,
        }
    }

    /// Returns the record of a connection, whose text is not yet safe, and the program's answer.
    pub async fn take(&mut self, fetch: Fetch) -> (EgressAttempt, Answer) {
        let mut attempt = EgressAttempt {
            request: in_words(&fetch).chars().take(LONGEST_SHOWN).collect(),
            ..EgressAttempt::default()
        };
        let passed = match self.check(fetch).await {
            Ok(passed) => passed,
            Err(why) => {
                attempt.outcome = why;
                return (attempt, forbidden());
            }
        };
        attempt.allowed = true;
        // The report is lost if the worker stops, and this request cannot be taken back.
        let (method, host) = (passed.request.method(), passed.request.url().host_str());
        tracing::info!(%method, host, "relaying a file's request");
        match self.relay(passed, &mut attempt).await {
            Ok(answer) => (attempt, answer),
            Err(why) => {
                attempt.outcome = why;
                (attempt, empty_answer("502 Bad Gateway"))
            }
        }
    }

    /// The name is looked up last, since a lookup leaves the machine too.
    async fn check(&mut self, fetch: Fetch) -> Result<Passed, String> {
        let sent = fetch.request.as_ref();
        let sent = sent.ok_or("it is no whole HTTP request of a stated length")?;
        let name = normal_name(&fetch.host).ok_or("the name is not allowed")?;
        let entry = self.policy.entry_for(&name, fetch.port, &sent.method)?;
        let request = rebuilt(sent, &name, &fetch).ok_or("the request is malformed")?;
        self.spend(sent)?;

        let lookup = timeout(LOOKUP_WAIT, lookup_host(format!("{name}:{}", fetch.port))).await;
        let Ok(Ok(addresses)) = lookup else {
            return Err("the name was not found".to_owned());
        };
        let addresses = Vec::from_iter(addresses);
        if let Some(other) = addresses.iter().find(|it| !entry.may_lead_to(it.ip())) {
            return Err(format!(
                "the name leads to {}, which is not allowed",
                other.ip()
            ));
        }
        Ok(Passed { request, addresses })
    }

    fn spend(&mut self, request: &HttpRequest) -> Result<(), &'static str> {
        let headers = request.headers.iter();
        let headers: usize = headers.map(|(name, value)| name.len() + value.len()).sum();
        let size = request.target.len() + headers + request.body.len();
        if self.started.elapsed() > self.run_time {
            return Err("the run's time is over");
        }
        if self.requests_left == 0 {
            return Err("the run has made all the requests that it may");
        }
        if size > self.bytes_to_send {
            return Err("it is more than the run may still send");
        }
        self.requests_left -= 1;
        self.bytes_to_send -= size;
        Ok(())
    }

    async fn relay(
        &mut self,
        passed: Passed,
        attempt: &mut EgressAttempt,
    ) -> Result<Answer, String> {
        let client = client_for(&passed).map_err(no_answer)?;
        let mut response = client.execute(passed.request).await.map_err(no_answer)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
            let left = self.bytes_to_receive.checked_sub(chunk.len());
            self.bytes_to_receive = left.unwrap_or(0);
            left.ok_or("the answer is more than the run may still receive")?;
            body.extend_from_slice(&chunk);
        }
        let server = response.remote_addr().map(|address| address.to_string());
        attempt.outcome = format!(
            "{} answered {} with {} bytes",
            server.unwrap_or_default(),
            response.status().as_u16(),
            body.len()
        );
        attempt.sha256 = Some(hex::encode(Sha256::digest(&body)));
        Ok(Answer([head_of(&response), body].concat()))
    }
}

/// The answer to a request that is refused. It does not tell the program why.
pub fn forbidden() -> Answer {
    empty_answer("403 Forbidden")
}

fn empty_answer(status: &str) -> Answer {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    Answer(head.into_bytes())
}

fn in_words(fetch: &Fetch) -> String {
    let Fetch { host, port, .. } = fetch;
    match &fetch.request {
        Some(HttpRequest { method, target, .. }) => {
            format!("{method} {}://{host}:{port}{target}", scheme_of(fetch))
        }
        None => format!("{host}:{port}"),
    }
}

fn scheme_of(fetch: &Fetch) -> &'static str {
    if fetch.is_secure { "https" } else { "http" }
}

/// A new request to the checked name. None of the program's bytes is passed on unparsed.
pub(super) fn rebuilt(sent: &HttpRequest, name: &str, fetch: &Fetch) -> Option<Request> {
    // Any other target could go on with the name, as `@other.example` does.
    let path = sent.target.strip_prefix('/')?;
    let url = format!("{}://{name}:{}/{path}", scheme_of(fetch), fetch.port);
    let method: Method = sent.method.parse().ok()?;

    let mut headers = HeaderMap::new();
    for (name, value) in &sent.headers {
        let name: HeaderName = name.parse().ok()?;
        let read_as = as_cgi_reads(name.as_str());
        let is_among = |names: &[&str]| names.contains(&read_as.as_str());
        if !is_among(&CONNECTION_HEADERS)
            && !is_among(&OVERRIDING_HEADERS)
            && !is_among(&METHOD_HEADERS)
        {
            let value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
            headers.try_append(name, value).ok()?;
        }
    }
    let mut request = Request::new(method, Url::parse(&url).ok()?);
    *request.headers_mut() = headers;
    *request.body_mut() = Some(sent.body.clone().into());
    Some(request)
}

/// A client that dials only the vetted addresses, and so cannot be sent elsewhere by a second
/// lookup, a proxy or a redirect. The program may follow a redirect itself, and is checked again.
#[expect(clippy::disallowed_methods, reason = "each is bound to its addresses")]
fn client_for(passed: &Passed) -> reqwest::Result<reqwest::Client> {
    let url = passed.request.url();
    let mut builder = reqwest::Client::builder()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), &passed.addresses)
        .redirect(redirect::Policy::none())
        .no_proxy()
        .http1_only()
        .timeout(ANSWER_WAIT);
    // Plain HTTP must work on a machine with no CA certificates.
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

/// The status line and headers for the program. The body ends where the connection does.
fn head_of(response: &Response) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {}\r\n", response.status()).into_bytes();
    for (name, value) in response.headers() {
        if !CONNECTION_HEADERS.contains(&name.as_str()) {
            head.extend([name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\r\n"].concat());
        }
    }
    head.extend(b"connection: close\r\n\r\n");
    head
}

fn no_answer(error: reqwest::Error) -> String {
    let mut root: &dyn Error = &error;
    while let Some(inner) = root.source() {
        root = inner;
    }
    format!("no answer: {root}")
}
