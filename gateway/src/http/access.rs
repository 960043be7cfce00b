//! Who may call what. A handler states the role that it needs as the type of its first argument.

use std::future::{Ready, ready};
use std::rc::Rc;

use actix_web::body::{EitherBody, MessageBody};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use subtle::ConstantTimeEq;

use super::cookies::{SESSION_COOKIE, cookie_value};
use super::problem::{HttpResult, Problem};
use super::state::{AppState, State};
use crate::audit::Actor;
use crate::auth::sign_in;
use crate::domain::{Role, Token};
use crate::http::{metering, peer};
use crate::support::name::Name;

const CSRF_HEADER: &str = "x-csrf-token";

/// A user, or the holder of an API token, who has proved who they are.
pub struct Caller {
    pub actor: Actor,
    pub name: Name,
    pub role: Role,
    /// A user's session. The holder of an API token has none.
    pub session: Option<Token>,
}

/// A caller who has at least this role.
pub struct AtLeast<const ROLE: u8>(Rc<Caller>);
/// Any caller.
pub type Viewer = AtLeast<{ Role::Viewer as u8 }>;
/// An analyst or an admin.
pub type Analyst = AtLeast<{ Role::Analyst as u8 }>;
/// An admin.
pub type Admin = AtLeast<{ Role::Admin as u8 }>;

impl<const ROLE: u8> std::ops::Deref for AtLeast<ROLE> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl<const ROLE: u8> AtLeast<ROLE> {
    /// The request's caller, if they have the role and the request cannot have been forged.
    pub fn of(request: &HttpRequest) -> HttpResult<Self> {
        let caller = request
            .extensions()
            .get::<Rc<Caller>>()
            .cloned()
            .ok_or_else(token_needed)?;
        let offered = peer::header(request, CSRF_HEADER)
            .unwrap_or_default()
            .as_bytes();
        // A browser sends its cookie whoever made the request. Only our own pages know this
        // header's value.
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
    type Future = Ready<HttpResult<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

/// The problem for a request that has no caller.
pub fn token_needed() -> Problem {
    Problem::unauthenticated(
        "sign in, or send `Authorization: Bearer TOKEN` with a token from `sentinelsandbox token create`",
    )
}

/// Finds out who is calling, ahead of every handler, so that a refusal comes before any body is
/// read.
pub async fn identify<B: MessageBody>(
    app: State,
    request: ServiceRequest,
    next: Next<B>,
) -> actix_web::Result<ServiceResponse<EitherBody<B>>> {
    // PostgreSQL's text cannot hold a NUL, so no name or search can.
    if request.path().contains("%00") || request.query_string().contains("%00") {
        return Ok(request
            .error_response(Problem::bad_request("the URL holds a NUL"))
            .map_into_right_body());
    }
    match caller(request.request(), &app).await {
        Ok(Some(caller)) => {
            request.extensions_mut().insert(Rc::new(caller));
            // A body that has lost its room says so when it is read.
            let _ = metering::prove(request.request());
        }
        Ok(None) => {}
        Err(problem) => return Ok(request.error_response(problem).map_into_right_body()),
    }
    Ok(next.call(request).await?.map_into_left_body())
}

async fn caller(request: &HttpRequest, app: &AppState) -> HttpResult<Option<Caller>> {
    if let Some(token) = bearer_token(request) {
        let known = app.store.api_token(&token).await?;
        return Ok(known.map(|known| Caller {
            actor: Actor::Token(known.name.clone()),
            name: known.name,
            role: known.role,
            session: None,
        }));
    }
    let Some(session) =
        cookie_value(request, &app.settings, SESSION_COOKIE).and_then(|value| Token::parse(&value))
    else {
        return Ok(None);
    };
    let user = sign_in::session_user(&app.store, &session).await?;
    Ok(user.map(|user| Caller {
        actor: Actor::User(user.name.clone()),
        name: user.name,
        role: user.role,
        session: Some(session),
    }))
}

/// The API token in the `Authorization` header, if there is one.
fn bearer_token(request: &HttpRequest) -> Option<Token> {
    let (scheme, token) = peer::header(request, "authorization")?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Token::parse(token.trim())
}
