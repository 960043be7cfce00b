//! The one HTTP client: no redirects, no proxy but the configured one, a time limit, and a cap on
//! replies.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use sentinelsandbox_connectors::delivery::{DeliveryError, Reply, Request, Transport};
use url::Url;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const REPLY_TIME: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 8 << 20;

/// The client for every request that the gateway makes.
pub struct HttpClient {
    client: reqwest::Client,
    reply_time: Duration,
}

impl HttpClient {
    /// A client that trusts the system's authorities and those in `ca_pem`.
    pub fn new(ca_pem: Option<&str>, proxy: Option<&Url>) -> Result<Self> {
        let mut builder = builder();
        if let Some(proxy) = proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.as_str())?);
        }
        if let Some(pem) = ca_pem {
            let authorities =
                reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            ensure!(!authorities.is_empty(), "`ca_pem` holds no PEM certificate");
            builder = builder.tls_certs_merge(authorities);
        }
        builder
            .build()
            .map(Self::of)
            .context("cannot set up TLS; check `ca_pem` and the system's CA certificates")
    }

    /// A client for plain HTTP alone, which works on a machine with no CA certificates.
    pub fn plain() -> Result<Self> {
        Ok(Self::of(builder().tls_certs_only([]).build()?))
    }

    /// The same client with another time limit for replies.
    pub fn waiting_up_to(self, reply_time: Duration) -> Self {
        Self { reply_time, ..self }
    }

    fn of(client: reqwest::Client) -> Self {
        Self {
            client,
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
        let mut request: reqwest::Request = request
            .try_into()
            .map_err(|_| DeliveryError::Permanent("the address is not a URL".to_owned()))?;
        *request.timeout_mut() = Some(self.reply_time);
        let mut response = self.client.execute(request).await.map_err(unreachable)?;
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
    let advice = if cause.contains("certificate") {
        "; for a private authority, set the destination's `ca_pem`"
    } else {
        ""
    };
    DeliveryError::retry(format!("no answer: {cause}{advice}"))
}
