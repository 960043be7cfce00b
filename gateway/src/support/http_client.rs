//! The one HTTP client: no redirects, no proxy but the configured one, a time limit, and a cap on
//! replies.

use std::error::Error;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use sentinelsandbox_connectors::delivery::{DeliveryError, NoProxy, Reply, Request, Transport};
use url::Url;

use super::tls::Trust;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const REPLY_TIME: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 8 << 20;

/// The proxy for outgoing requests.
#[derive(Clone)]
pub struct Proxy {
    pub url: Url,
    /// The hosts, domains and address ranges that are reached without it.
    pub bypass: Vec<String>,
}

/// The client for every request that the gateway makes.
pub struct HttpClient {
    direct: reqwest::Client,
    /// The client that goes through the proxy, if there is one.
    proxied: Option<reqwest::Client>,
    reply_time: Duration,
}

impl HttpClient {
    /// A client that trusts the system's authorities, and what `trust` adds.
    pub fn new(trust: &Trust, proxy: Option<&Proxy>) -> Result<Self> {
        let tls = trust.client_config()?;
        let mut client = Self::of(builder().tls_backend_preconfigured(tls.clone()).build()?);
        if let Some(proxy) = proxy {
            let bypass = reqwest::NoProxy::from_string(&proxy.bypass.join(","));
            let proxy = reqwest::Proxy::all(proxy.url.as_str())?.no_proxy(bypass);
            let builder = builder().tls_backend_preconfigured(tls).proxy(proxy);
            client.proxied = Some(builder.build()?);
        }
        Ok(client)
    }

    /// A client for one server. One with a plain HTTP address is close by, where a proxy would not
    /// reach it.
    pub fn for_url(url: &Url, trust: &Trust, proxy: Option<&Proxy>) -> Result<Self> {
        match url.scheme() {
            "http" => Self::plain(),
            _ => Self::new(trust, proxy),
        }
    }

    /// A client for plain HTTP alone, which works on a machine with no CA certificates.
    pub fn plain() -> Result<Self> {
        Ok(Self::of(builder().tls_certs_only([]).build()?))
    }

    /// The same client with another time limit for replies.
    pub fn waiting_up_to(self, reply_time: Duration) -> Self {
        Self { reply_time, ..self }
    }

    fn of(direct: reqwest::Client) -> Self {
        Self {
            direct,
            proxied: None,
            reply_time: REPLY_TIME,
        }
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "this is the one place that builds a client"
)]
fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("SentinelSandbox/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .connect_timeout(CONNECT_TIME)
}

#[async_trait]
impl Transport for HttpClient {
    async fn send(&self, request: Request) -> Result<Reply, DeliveryError> {
        let client = match &self.proxied {
            Some(proxied) if request.extensions().get::<NoProxy>().is_none() => proxied,
            _ => &self.direct,
        };
        let mut request: reqwest::Request = request
            .try_into()
            .map_err(|_| DeliveryError::Permanent("the address is not a URL".to_owned()))?;
        *request.timeout_mut() = Some(self.reply_time);
        let mut response = client.execute(request).await.map_err(unreachable)?;
        let mut reply = Reply::new(Vec::new());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = std::mem::take(response.headers_mut());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if reply.body().len() + chunk.len() > LONGEST_REPLY {
                return Err(DeliveryError::retry("the reply was too long to read"));
            }
            reply.body_mut().extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

/// The failure for a request that got no answer. It gives only the root cause, because the outer
/// errors quote the URL, which may hold a secret.
fn unreachable(error: reqwest::Error) -> DeliveryError {
    let error = error.without_url();
    let mut root: &dyn Error = &error;
    while let Some(inner) = root.source() {
        root = inner;
    }
    let cause = root.to_string();
    // This is how the TLS library words a refusal of our own verifier's.
    let cause = cause.trim_start_matches("unexpected error: ");
    DeliveryError::retry(format!("no answer: {cause}{}", advice_for(&error, cause)))
}

/// What to check, for the causes that a wrong setting usually has.
fn advice_for(error: &reqwest::Error, cause: &str) -> &'static str {
    if error.is_timeout() {
        "; check the address, any firewall on the way, and `outbound_proxy`"
    } else if cause.contains("lookup address") {
        "; check the host's name, or set `outbound_proxy` if only a proxy can reach it"
    } else if cause.contains("Connection refused") {
        "; check the address and its port"
    } else if cause.contains("corrupt message") {
        "; that port may speak plain HTTP, for which the address starts with http://"
    } else if cause.contains("tunnel") || cause.contains("proxy") {
        "; check `outbound_proxy`, or list the host in `outbound_proxy_bypass`"
    } else {
        ""
    }
}
