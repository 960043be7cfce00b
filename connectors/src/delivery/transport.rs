//! The HTTP that destinations speak: who sends a request, and what a reply's status means.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::error::DeliveryError;

/// A request to a vendor's service, with its whole body.
pub type Request = http::Request<Vec<u8>>;
/// A service's reply, with its whole body.
pub type Reply = http::Response<Vec<u8>>;

/// The mark, among a request's extensions, of one for this host's own services. No proxy can reach
/// those, and none should see their secrets.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct NoProxy;

/// The HTTP client that a caller lends to a destination.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends one request. It must follow no redirect, must cap the reply's size, and must heed
    /// [`NoProxy`].
    async fn send(&self, request: Request) -> Result<Reply, DeliveryError>;
}

/// A request with a JSON body.
pub(crate) fn json_request(
    request: http::request::Builder,
    body: &Value,
) -> Result<Request, DeliveryError> {
    let request = request.header("content-type", "application/json");
    Ok(request.body(body.to_string().into_bytes())?)
}

/// The reply's body as JSON, or null.
pub(crate) fn json_of(reply: &Reply) -> Value {
    serde_json::from_slice(reply.body()).unwrap_or_default()
}

/// Passes a 2xx, and classifies any other status the way that HTTP does.
pub(crate) fn expect_success(reply: &Reply, service: &str) -> Result<(), DeliveryError> {
    let status = reply.status().as_u16();
    let advice = match status {
        200..=299 => return Ok(()),
        408 | 425 | 429 | 500.. => {
            return Err(DeliveryError::Retry {
                reason: format!("{service} answered {status}"),
                after: retry_after(reply),
            });
        }
        300..=399 => ", a redirect, which is never followed: check the URL and its port",
        401 | 403 => ": check the credentials and their permissions",
        404 | 405 | 410 => ": check the URL",
        _ => "",
    };
    Err(DeliveryError::Permanent(format!(
        "{service} answered {status}{advice}"
    )))
}

/// Like [`expect_success`], with advice for the statuses that have a known cause at this service.
pub(crate) fn expect_success_or(
    reply: &Reply,
    service: &str,
    advice: &[(u16, &str)],
) -> Result<(), DeliveryError> {
    match advice.iter().find(|(status, _)| reply.status() == *status) {
        Some((status, advice)) => Err(DeliveryError::Permanent(format!(
            "{service} answered {status}: {advice}"
        ))),
        None => expect_success(reply, service),
    }
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
fn retry_after(reply: &Reply) -> Option<Duration> {
    let value = reply.headers().get("retry-after")?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTime::parse_from_rfc2822(value).ok()?;
    (date.to_utc() - Utc::now()).to_std().ok()
}
