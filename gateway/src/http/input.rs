//! Reads a request's query and body, within limits.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::error::JsonPayloadError;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpRequest, web};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::problem::{HttpResult, Problem};
use crate::http::{metering, peer};
use crate::support::values::Span;

const LARGEST_JSON: usize = 2 << 20;

/// A query whose empty values count as absent, which is how a form leaves a filter unset.
pub struct Filter<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Filter<T> {
    type Error = Problem;
    type Future = Ready<HttpResult<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let given: Vec<_> = request
            .query_string()
            .split('&')
            .filter(|pair| !matches!(pair.split_once('='), Some((_, ""))))
            .collect();
        let parsed = web::Query::<T>::from_query(&given.join("&"));
        ready(
            parsed
                .map(|query| Self(query.into_inner()))
                .map_err(|error| Problem::bad_request(error.to_string())),
        )
    }
}

/// How handlers read a JSON body: with a limit on its size, and with our own problems.
pub fn json_config() -> web::JsonConfig {
    web::JsonConfig::default()
        .limit(LARGEST_JSON)
        .content_type_required(false)
        .error_handler(|error, _| {
            match error {
                JsonPayloadError::Deserialize(error) => Problem::bad_request(error.to_string()),
                JsonPayloadError::Overflow { limit }
                | JsonPayloadError::OverflowKnownLength { limit, .. } => too_large(limit),
                JsonPayloadError::Payload(error) => metering::cut_short(&error),
                _ => Problem::bad_request("the body is not JSON"),
            }
            .into()
        })
}

fn too_large(limit: usize) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        format!("the body is over {limit} bytes; send less at a time"),
    )
}

/// Whether a body is packed with gzip. Any other coding is refused.
pub fn is_packed(request: &HttpRequest) -> HttpResult<bool> {
    let coding = peer::header(request, "content-encoding").unwrap_or("identity");
    match coding.to_ascii_lowercase().as_str() {
        "identity" => Ok(false),
        "gzip" | "x-gzip" => Ok(true),
        _ => Err(compressed("send the body uncompressed, or with gzip")),
    }
}

fn compressed(remedy: &'static str) -> Problem {
    Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "compressed", remedy)
}

/// Reads a body that must not be packed, as [`read_exact_bytes`] does.
pub async fn read_body(
    request: &HttpRequest,
    payload: web::Payload,
    limit: usize,
) -> HttpResult<Vec<u8>> {
    if is_packed(request).unwrap_or(true) {
        return Err(compressed("send the body uncompressed"));
    }
    read_exact_bytes(request, payload, limit).await
}

/// Reads a body as it was sent, within a limit on its size.
pub async fn read_exact_bytes(
    request: &HttpRequest,
    mut payload: web::Payload,
    limit: usize,
) -> HttpResult<Vec<u8>> {
    let announced =
        peer::header(request, "content-length").and_then(|length| length.parse::<usize>().ok());
    if announced.is_some_and(|length| length > limit) {
        return Err(too_large(limit));
    }
    let mut body = Vec::new();
    while let Some(piece) = payload.next().await {
        let piece = piece.map_err(|error| metering::cut_short(&error))?;
        if body.len() + piece.len() > limit {
            return Err(too_large(limit));
        }
        body.extend_from_slice(&piece);
    }
    Ok(body)
}

/// The query that says where to go after signing in.
#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NextPage {
    /// The console's page to go on to after signing in.
    next: Option<String>,
}

impl NextPage {
    /// The page's path, or `/`. It is never on another site, however a browser would read the text.
    pub fn path(&self) -> String {
        let path = self.next.as_deref().unwrap_or("/");
        let is_plain = path
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        if !is_plain || !path.starts_with('/') || path.starts_with("//") {
            return "/".to_owned();
        }
        // The console's script fills in `{name}`, which would turn `/{x}/host` into `//host`.
        path.replace('{', "%7B")
    }
}

/// The query that says how far back a report looks.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// How far back to look, such as `7d`.
    #[param(value_type = Option<String>)]
    since: Option<Span>,
}

impl Period {
    /// The period, or the overview's default.
    pub fn for_overview(&self) -> Span {
        self.since.unwrap_or(Span::hours(24))
    }

    /// The period, or the tuning report's default.
    pub fn for_tuning(&self) -> Span {
        self.since.unwrap_or(Span::hours(30 * 24))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_after_signing_in_is_never_on_another_site() {
        let path = |next: &str| {
            NextPage {
                next: Some(next.to_owned()),
            }
            .path()
        };
        assert_eq!(path("/jobs?q=a"), "/jobs?q=a");
        assert_eq!(path("/{x}/example.com"), "/%7Bx}/example.com");
        for other in [
            "https://example.com",
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
        ] {
            assert_eq!(path(other), "/");
        }
    }
}
