//! A request to a connector, signed as its sender would.

use sentinelsandbox_connectors::delivery::Request;
use sentinelsandbox_connectors::signing::{
    ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER,
};

use super::id::new_id;

/// Gives a request its body and the headers of Standard Webhooks, under a new id and the time now.
pub fn request(
    request: http::request::Builder,
    key: &SigningKey,
    body: Vec<u8>,
) -> http::Result<Request> {
    let id: String = new_id();
    let timestamp = chrono::Utc::now().timestamp().to_string();
    request
        .header(SIGNATURE_HEADER, key.sign(&id, &timestamp, &body))
        .header(ID_HEADER, id)
        .header(TIMESTAMP_HEADER, timestamp)
        .body(body)
}
