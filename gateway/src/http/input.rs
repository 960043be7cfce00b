//! Reads a request's body, within limits.

use actix_web::error::JsonPayloadError;
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use futures_util::StreamExt;

use super::problem::{HttpResult, Problem};
use crate::http::{metering, peer};

const LARGEST_JSON: usize = 2 << 20;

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
