//! Who may call what. A handler states the role that it needs as the type of its first argument.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::rc::Rc;

use actix_web::body::{EitherBody, MessageBody};
use actix_web::cookie::{Cookie, SameSite};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, web};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use super::{Answer, State, input, peer};
use crate::audit::Actor;
use crate::auth::{Role, Token};
use crate::connector::{Authenticated, Connector, Credentials};
use crate::http::state::AppState;
use crate::settings::{Network, Settings};
use crate::support::name::Name;

pub const SESSION_COOKIE: &str = "sentinelsandbox-session";
const CSRF_HEADER: &str = "x-csrf-token";

pub struct Caller {
    pub actor: Actor,
    pub name: Name,
    pub role: Role,
    /// None for the holder of an API token.
    pub session: Option<Token>,
}

/// A caller who has at least this role.
pub struct AtLeast<const ROLE: u8>(Rc<Caller>);
pub type Viewer = AtLeast<{ Role::Viewer as u8 }>;
pub type Analyst = AtLeast<{ Role::Analyst as u8 }>;
pub type Admin = AtLeast<{ Role::Admin as u8 }>;

impl<const ROLE: u8> std::ops::Deref for AtLeast<ROLE> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl<const ROLE: u8> AtLeast<ROLE> {
    pub fn of(request: &HttpRequest) -> Answer<Self> {
        let caller = request
            .extensions()
            .get::<Rc<Caller>>()
            .cloned()
            .ok_or_else(token_needed)?;
        let offered = peer::header(request, CSRF_HEADER)
            .unwrap_or_default()
            .as_bytes();
        // A browser sends its cookie whoever made the request. Only our own pages know this header's value.
        let may_be_forged = |session: &Token| !bool::from(session.csrf().as_bytes().ct_eq(offered));
        if !request.method().is_safe() && caller.session.as_ref().is_some_and(may_be_forged) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "csrf",
                "this page is from another session; reload it",
            ));
        }
        if (caller.role as u8) < ROLE {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "forbidden",
                format!("the {} role may not do that", caller.role),
            ));
        }
        Ok(Self(caller))
    }
}

impl<const ROLE: u8> FromRequest for AtLeast<ROLE> {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

pub fn token_needed() -> Problem {
    Problem::unauthenticated(
        "sign in, or send `Authorization: Bearer TOKEN` with a token from `sentinelsandbox token create`",
    )
}

/// Finds out who is calling, ahead of every handler, so that a refusal comes before any body is read.
pub async fn identify<B: MessageBody>(
    gateway: State,
    request: ServiceRequest,
    next: Next<B>,
) -> actix_web::Result<ServiceResponse<EitherBody<B>>> {
    // PostgreSQL's text cannot hold one, so no name or search can.
    if request.path().contains("%00") || request.query_string().contains("%00") {
        return Ok(request
            .error_response(Problem::bad_request("the URL holds a NUL"))
            .map_into_right_body());
    }
    match caller(request.request(), &gateway).await {
        Ok(Some(caller)) => drop(request.extensions_mut().insert(Rc::new(caller))),
        Ok(None) => {}
        Err(problem) => return Ok(request.error_response(problem).map_into_right_body()),
    }
    Ok(next.call(request).await?.map_into_left_body())
}

async fn caller(request: &HttpRequest, gateway: &AppState) -> Answer<Option<Caller>> {
    let bearer = peer::header(request, "authorization").and_then(|value| value.split_once(' '));
    if let Some(token) = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| Token::parse(token.trim()))
    {
        let known = gateway.store.api_token(&token).await?;
        return Ok(known.map(|known| Caller {
            actor: Actor::Token(known.name.clone()),
            name: known.name,
            role: known.role,
            session: None,
        }));
    }
    let Some(session) = cookie_value(request, &gateway.settings, SESSION_COOKIE)
        .and_then(|value| Token::parse(&value))
    else {
        return Ok(None);
    };
    let user = gateway.store.session_user(&session).await?;
    Ok(user.map(|user| Caller {
        actor: Actor::User(user.name.clone()),
        name: user.name,
        role: user.role,
        session: Some(session),
    }))
}

/// A cookie that no script can read. Over TLS, its prefix also keeps a sibling domain from planting one.
pub fn cookie(
    request: &HttpRequest,
    settings: &Settings,
    name: &str,
    value: String,
) -> Cookie<'static> {
    let is_secure = peer::base_url(request, settings).starts_with("https:");
    let name = format!("{}{name}", if is_secure { "__Host-" } else { "" });
    Cookie::build(name, value)
        .path("/")
        .http_only(true)
        .secure(is_secure)
        .same_site(SameSite::Lax)
        .finish()
}

pub fn cookie_value(request: &HttpRequest, settings: &Settings, name: &str) -> Option<String> {
    request.headers().get("cookie")?;
    Some(
        request
            .cookie(cookie(request, settings, name, String::new()).name())?
            .value()
            .to_owned(),
    )
}

/// Authenticates a connector's sender. Its body is read only once its address and headers have passed.
pub async fn sender(
    request: &HttpRequest,
    body: Option<web::Payload>,
    connector: &Connector,
    gateway: &AppState,
) -> Answer<Authenticated> {
    tracing::Span::current().record("connector", &connector.stored.name);
    let allowed = &connector.stored.settings.allowed_sources;
    if !allowed.is_empty()
        && !peer::source(request, &gateway.settings)
            .is_some_and(|source| Network::any_contains(allowed, source))
    {
        let message = "this address is not in the connector's `allowed_sources`; behind a proxy, set `trusted_proxies`";
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "source_not_allowed",
            message,
        ));
    }
    let query = web::Query::<HashMap<String, String>>::from_query(request.query_string())
        .map(web::Query::into_inner)
        .unwrap_or_default();
    let url_token = query.get("token").map(String::as_str);
    let now = chrono::Utc::now().timestamp();
    let credentials = Credentials::from_head(
        connector,
        |name| peer::header(request, name),
        url_token,
        now,
    )
    .await?;
    let body = match body {
        Some(body) => input::read_body(request, body, gateway.settings.max_body_bytes).await?,
        None => Vec::new(),
    };
    Ok(credentials.cover(connector, body)?)
}
