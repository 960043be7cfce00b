//! From a verdict to a vendor. A destination builds requests and classifies replies; the gateway sends and retries.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use sentinelsandbox_engine::{Judgement, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use url::Url;

use crate::VENDORS;
use crate::fields::Fields;
use crate::origin::{CARRIES_FILE, Origin};

/// Marks what we send, so that it is not taken for an alert if it comes back.
pub(crate) const PRODUCT: &str = "sentinelsandbox";

pub type Request = http::Request<Vec<u8>>;
pub type Reply = http::Response<Vec<u8>>;

/// Sends one request. It follows no redirect, and caps the reply.
#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request) -> Result<Reply, Failure>;
}

#[async_trait]
pub trait Destination: Send + Sync {
    /// Where it writes, with no secret in it.
    fn address(&self) -> String;

    /// Whether the verdicts of one webhook wait for each other and go out together. If not, each goes alone.
    fn groups(&self) -> bool {
        false
    }

    /// Shows these verdicts. After any failure or crash it is called again, and must not show them twice.
    async fn deliver(&self, notices: &[Notice], transport: &dyn Transport) -> Result<(), Failure>;

    /// Checks the address and credentials without showing a verdict.
    async fn test(&self, transport: &dyn Transport) -> Result<(), Failure>;
}

/// One kind of destination, and how to make it from its settings.
pub struct Kind {
    pub name: &'static str,
    /// The settings that most admins need to give.
    pub main_settings: &'static [&'static str],
    pub(crate) build: fn(Value) -> Result<Box<dyn Destination>, String>,
}

/// Every kind of destination, with one vendor's first.
pub fn kinds_for(vendor: &str) -> Vec<&'static Kind> {
    let (own, others): (Vec<_>, Vec<_>) = VENDORS.iter().partition(|known| known.name == vendor);
    own.into_iter()
        .chain(others)
        .flat_map(|vendor| vendor.destinations)
        .collect()
}

/// Makes the destination that an admin's settings describe: `{"kind": ..., ...}`.
pub fn destination(mut settings: Value) -> Result<Box<dyn Destination>, String> {
    let kinds = || VENDORS.iter().flat_map(|vendor| vendor.destinations);
    let name = settings
        .as_object_mut()
        .and_then(|settings| settings.remove("kind"));
    let kind = kinds()
        .find(|kind| name.as_ref().is_some_and(|name| name == kind.name))
        .ok_or_else(|| {
            format!(
                "`kind` must be one of: {}",
                kinds().map(|kind| kind.name).collect::<Vec<_>>().join(", ")
            )
        })?;
    (kind.build)(settings)
}

/// Builds a destination that is nothing but its settings.
pub(crate) fn from_settings<D: Destination + DeserializeOwned + 'static>(
    settings: Value,
) -> Result<Box<dyn Destination>, String> {
    Ok(Box::new(
        serde_json::from_value::<D>(settings).map_err(|error| error.to_string())?,
    ))
}

/// A verdict on its way to a vendor.
#[derive(Debug, Clone)]
pub struct Notice {
    /// The same on every try.
    pub job_id: String,
    pub connector: String,
    pub alert_id: String,
    pub origin: Origin,
    pub judgement: Judgement,
    pub decided_at: DateTime<Utc>,
    /// An earlier try began, and may have got through.
    pub is_retry: bool,
}

impl Notice {
    /// Whether it is enough to close an alert, for an admin who has opted in.
    pub(crate) fn may_close(&self) -> bool {
        self.judgement.verdict == Verdict::NotReproduced && !self.origin.contains_key(CARRIES_FILE)
    }

    /// The verdict with flat keys and no request text: some vendors render HTML, and some evaluate templates.
    pub(crate) fn event(&self) -> Value {
        let judgement = &self.judgement;
        let evidence = judgement.evidence.as_ref();
        json!({
            "product": PRODUCT,
            "job_id": self.job_id,
            "connector": self.connector,
            "alert_id": plain_id(&self.alert_id),
            "decided_at": self.decided_at,
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "class": judgement.class,
            "summary": judgement.summary,
            "effect": evidence.map(|evidence| &evidence.effect),
            "context": evidence.map(|evidence| &evidence.context),
            "interpreter": evidence.map(|evidence| evidence.interpreter),
            "decoding": evidence.map(|evidence| &evidence.decoding),
            "missing": judgement.missing,
            "mirror": judgement.mirror,
            "fixture_version": judgement.versions.fixture,
            "policy_version": judgement.versions.policy,
            "image": judgement.versions.image,
            "isolation": judgement.isolation,
            "limitation": judgement.limitation,
        })
    }

    /// The verdict as one line for a comment, with no request text. The job's id makes it findable again.
    pub(crate) fn comment(&self) -> String {
        let Judgement {
            verdict,
            summary,
            limitation,
            ..
        } = &self.judgement;
        format!(
            "SentinelSandbox: {}. {summary} {limitation} (job {})",
            verdict.code(),
            self.job_id
        )
    }
}

/// A sender's id for an alert, without any character that a page or a template could act on.
pub fn plain_id(id: &str) -> String {
    id.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-_.:@/=".contains(c),
        "_",
    )
}

/// Whether a record is one of our own events. Only its own keys count, never text that a request could hold.
pub(crate) fn is_echo(record: Fields) -> bool {
    record
        .text("product")
        .is_some_and(|product| product == PRODUCT)
        && record.has("job_id")
        && record.has("verdict")
}

/// Why a delivery did not succeed, in our own words: a reply's text may hold anything.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{reason}")]
    Retry {
        reason: String,
        after: Option<Duration>,
    },
    /// Trying again cannot help until an admin changes something.
    #[error("{0}")]
    Permanent(String),
}

impl Failure {
    pub fn retry(reason: impl Into<String>) -> Self {
        Self::Retry {
            reason: reason.into(),
            after: None,
        }
    }
}

impl From<http::Error> for Failure {
    fn from(_: http::Error) -> Self {
        Self::Permanent("a setting holds a character that cannot go in a URL or header".to_owned())
    }
}

/// Passes a 2xx, and classifies any other status the way that HTTP does.
pub(crate) fn expect_success(reply: &Reply, service: &str) -> Result<(), Failure> {
    let status = reply.status().as_u16();
    let words = |advice: &str| format!("{service} answered {status}{advice}");
    match status {
        200..=299 => Ok(()),
        408 | 425 | 429 | 500.. => Err(Failure::Retry {
            reason: words(""),
            after: retry_after(reply),
        }),
        300..=399 => Err(Failure::Permanent(words(
            ", a redirect, which is never followed: check the URL and its port",
        ))),
        401 | 403 => Err(Failure::Permanent(words(
            ": check the credentials and their permissions",
        ))),
        404 | 405 | 410 => Err(Failure::Permanent(words(": check the URL"))),
        _ => Err(Failure::Permanent(words(""))),
    }
}

/// The same, with the caller's own advice for statuses that have a known cause at this service.
pub(crate) fn expect_success_or(
    reply: &Reply,
    service: &str,
    advice: &[(u16, &str)],
) -> Result<(), Failure> {
    match advice.iter().find(|(status, _)| reply.status() == *status) {
        Some((status, advice)) => Err(Failure::Permanent(format!(
            "{service} answered {status}: {advice}"
        ))),
        None => expect_success(reply, service),
    }
}

/// The reply's body as JSON, or null.
pub(crate) fn json_of(reply: &Reply) -> Value {
    serde_json::from_slice(reply.body()).unwrap_or_default()
}

/// A request with a JSON body.
pub(crate) fn json_request(
    request: http::request::Builder,
    body: &Value,
) -> Result<Request, Failure> {
    Ok(request
        .header("content-type", "application/json")
        .body(body.to_string().into_bytes())?)
}

fn retry_after(reply: &Reply) -> Option<Duration> {
    let value = reply.headers().get("retry-after")?.to_str().ok()?.trim();
    let until_date = || {
        (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now())
            .to_std()
            .ok()
    };
    value
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)
}

/// An `http` or `https` address from an admin's settings.
#[derive(Clone)]
pub(crate) struct Address(Url);

impl Address {
    /// The address as it was given.
    pub fn whole(&self) -> &str {
        self.0.as_str()
    }

    /// The address with a path, which starts with a slash, added to its own.
    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    /// Scheme, host and port. A path may be a secret.
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let url = Url::parse(&String::deserialize(deserializer)?)
            .ok()
            .filter(is_plain);
        url.map(Self).ok_or_else(|| {
            serde::de::Error::custom(
                "an address must start with https:// or http:// and hold no password",
            )
        })
    }
}
