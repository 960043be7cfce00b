//! Signing in with a password, and out.

use actix_web::cookie::Cookie;
use actix_web::http::StatusCode;
use actix_web::web::Json;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, delete, get, post};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::auth::{Role, Token, password};
use crate::http::access::{self, SESSION_COOKIE, Viewer};
use crate::http::problem::Problem;
use crate::http::state::AppState;
use crate::http::{Answer, State, peer};
use crate::store::Visit;
use crate::support::name::Name;

pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(sign_in)
        .service(accept_invitation)
        .service(show_caller)
        .service(change_password)
        .service(sign_out);
}

pub fn visit(request: &HttpRequest, gateway: &AppState) -> Visit {
    Visit {
        source: peer::source(request, &gateway.settings),
        lifetime: gateway.settings.session_lifetime.0,
    }
}

pub fn session_cookie(
    request: &HttpRequest,
    gateway: &AppState,
    session: &Token,
) -> Cookie<'static> {
    access::cookie(
        request,
        &gateway.settings,
        SESSION_COOKIE,
        session.expose().to_owned(),
    )
}

#[derive(Serialize, ToSchema)]
struct SignedIn {
    /// To send as `X-CSRF-Token` with each change.
    csrf_token: String,
}

fn signed_in(request: &HttpRequest, gateway: &AppState, session: &Token) -> HttpResponse {
    HttpResponse::Ok()
        .cookie(session_cookie(request, gateway, session))
        .json(SignedIn {
            csrf_token: session.csrf(),
        })
}

/// Another site could otherwise sign a visitor in as someone else. Its forms cannot send this type, nor may its scripts.
fn refuse_other_sites(request: &HttpRequest) -> Answer<()> {
    let wrong_type = || {
        Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "not_json",
            "send `Content-Type: application/json`",
        )
    };
    (request.content_type() == "application/json")
        .then_some(())
        .ok_or_else(wrong_type)
}

#[derive(Deserialize, ToSchema)]
struct Password {
    name: String,
    #[schema(value_type = String)]
    password: SecretString,
}

/// Sign in with a password, for a session cookie
#[utoipa::path(responses((status = 200, body = SignedIn)))]
#[post("/session")]
async fn sign_in(request: HttpRequest, body: Json<Password>, gateway: State) -> Answer {
    refuse_other_sites(&request)?;
    let Password { name, password } = body.into_inner();
    Ok(signed_in(
        &request,
        &gateway,
        &gateway
            .store
            .sign_in(name.trim(), password, &visit(&request, &gateway))
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
struct Acceptance {
    /// What follows the `#` in the link.
    token: String,
    name: Name,
    #[schema(value_type = String)]
    password: SecretString,
}

/// Set a password by a one-time link, and sign in
#[utoipa::path(responses((status = 200, body = SignedIn)))]
#[post("/session/invitation")]
async fn accept_invitation(request: HttpRequest, body: Json<Acceptance>, gateway: State) -> Answer {
    refuse_other_sites(&request)?;
    let Acceptance {
        token,
        name,
        password,
    } = body.into_inner();
    let token = Token::parse(&token)
        .ok_or_else(|| Problem::unauthenticated("the link is not whole; copy all of it"))?;
    let session = gateway
        .store
        .accept_invitation(&token, &name, password, &visit(&request, &gateway))
        .await?;
    Ok(signed_in(&request, &gateway, &session))
}

#[derive(Serialize, ToSchema)]
struct Me {
    name: Name,
    role: Role,
}

/// Show who is calling
#[utoipa::path(responses((status = 200, body = Me)), security(("role" = ["viewer"])))]
#[get("/v1/me")]
async fn show_caller(caller: Viewer) -> Json<Me> {
    Json(Me {
        name: caller.name.clone(),
        role: caller.role,
    })
}

fn session_of(caller: &Viewer) -> Answer<&Token> {
    caller.session.as_ref().ok_or_else(|| {
        Problem::bad_request("this is for a signed-in user, and not for an API token")
    })
}

#[derive(Deserialize, ToSchema)]
struct PasswordChange {
    #[schema(value_type = String)]
    current: SecretString,
    #[schema(value_type = String)]
    password: SecretString,
}

/// Change your own password. Your other sessions end
#[utoipa::path(responses((status = 200, body = SignedIn)), security(("role" = ["viewer"])))]
#[post("/v1/me/password")]
async fn change_password(
    caller: Viewer,
    request: HttpRequest,
    body: Json<PasswordChange>,
    gateway: State,
) -> Answer {
    session_of(&caller)?;
    let (PasswordChange { current, password }, visit) =
        (body.into_inner(), visit(&request, &gateway));
    let (store, name) = (&gateway.store, caller.name.as_str());
    let hashed = password::hash(password.clone()).await?;
    // Signing in is what throttles and records a wrong guess.
    store.sign_in(name, current, &visit).await?;
    store.set_password(&caller.actor, name, hashed).await?;
    Ok(signed_in(
        &request,
        &gateway,
        &store.sign_in(name, password, &visit).await?,
    ))
}

/// Sign out
#[utoipa::path(responses((status = 204)), security(("role" = ["viewer"])))]
#[delete("/v1/me/session")]
async fn sign_out(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    gateway
        .store
        .sign_out(&caller.name, session_of(&caller)?)
        .await?;
    let mut cookie = access::cookie(&request, &gateway.settings, SESSION_COOKIE, String::new());
    cookie.make_removal();
    Ok(HttpResponse::NoContent().cookie(cookie).finish())
}
