//! What is left of a request without the values that a twin has followed.
//!
//! A twin shows only that those values did nothing. The fixtures stop at the first input that acts,
//! so that one may be a decoy. They must therefore find nothing in the remainder.

use sentinelsandbox_model::{Alert, Concern, Judgement, Request};

use super::slots::{Area, Piece};

/// A request's pieces as an alert. Its label has a fixture, so that it can be cleared.
pub fn alert_of(method: &str, pieces: Vec<Piece>) -> Alert {
    let mut request = Request::default();
    request.method = Some(method.to_owned());
    request.headers = Some(Vec::new());
    for Piece { area, name, bytes } in pieces {
        match area {
            Area::Path => request.set_path_bytes(bytes),
            Area::Query => request.set_query_bytes(bytes),
            Area::Body => request.set_body_bytes(bytes),
            Area::Header => request.add_header_bytes(name, bytes),
            Area::Cookie if name.is_empty() => request.add_header_bytes("Cookie", bytes),
            Area::Cookie => {
                request.add_header_bytes("Cookie", [name.as_bytes(), b"=", &bytes].concat())
            }
        }
    }
    let mut alert = Alert::default();
    alert.rule.class = Some("sqli".to_owned());
    alert.request = Some(request);
    alert
}

/// Whether a verdict leaves no more than a plain link, such as a marker.
pub fn is_harmless(judgement: &Judgement) -> bool {
    judgement.verdict.is_cleared() || judgement.only_concern == Some(Concern::PublicUrl)
}
