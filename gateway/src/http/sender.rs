//! Admits the requests of a connector's sender, who has that connector's credentials and no role.

use std::collections::HashMap;

use actix_web::{HttpRequest, web};
use chrono::Utc;

use super::problem::HttpResult;
use super::state::AppState;
use super::{input, metering, peer};
use crate::connector::Connector;
use crate::intake::{AuthError, Authenticated, Credentials, admit, check_source};

/// Admits a connector's webhook. Its body is read only once its address and headers have passed.
pub async fn admit_webhook(
    request: &HttpRequest,
    body: web::Payload,
    connector: &Connector,
    app: &AppState,
) -> HttpResult<Authenticated> {
    let credentials = credentials(request, connector, app).await?;
    if matches!(credentials, Credentials::Proven) {
        metering::prove(request)?;
    }
    let body = input::read_exact_bytes(request, body, app.settings.max_body_bytes).await?;
    let webhook = admit(connector, credentials, body)?;
    metering::prove(request)?;
    Ok(webhook)
}

/// Checks that a request with no body comes from a connector's sender.
pub async fn check(request: &HttpRequest, connector: &Connector, app: &AppState) -> HttpResult<()> {
    let credentials = credentials(request, connector, app).await?;
    credentials.authenticate(connector, Vec::new())?;
    Ok(())
}

async fn credentials(
    request: &HttpRequest,
    connector: &Connector,
    app: &AppState,
) -> Result<Credentials, AuthError> {
    tracing::Span::current().record("connector", &connector.stored.name);
    check_source(connector, peer::source(request, &app.settings))?;
    let query = web::Query::<HashMap<String, String>>::from_query(request.query_string())
        .map(web::Query::into_inner)
        .unwrap_or_default();
    let url_token = query.get("token").map(String::as_str);
    let header = |name: &str| peer::header(request, name);
    Credentials::from_head(connector, header, url_token, Utc::now().timestamp()).await
}
