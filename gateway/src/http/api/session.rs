//! Signing in with a password, and out.

use actix_web::cookie::Cookie;
use actix_web::http::StatusCode;
use actix_web::web::Json;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, delete, get, post};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::auth;
use crate::auth::sign_in::{Visit, with_invitation, with_password};
use crate::auth::{password, users};
use crate::domain::{Role, Token};
use crate::http::access::Viewer;
use crate::http::cookies::{SESSION_COOKIE, cookie};
use crate::http::peer;
use crate::http::problem::{HttpResult, Problem};
use crate::http::state::{AppState, State};
use crate::support::name::Name;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(sign_in)
        .service(accept_invitation)
        .service(show_caller)
        .service(change_password)
        .service(sign_out);
}

/// Where a sign-in comes from, and how long the settings let its session last.
pub fn visit(request: &HttpRequest, app: &AppState) -> Visit {
    Visit {
        source: peer::source(request, &app.settings),
        lifetime: app.settings.session_lifetime.0,
    }
}

/// The cookie that keeps a browser signed in.
pub fn session_cookie(request: &HttpRequest, app: &AppState, session: &Token) -> Cookie<'static> {
    cookie(
        request,
        &app.settings,
        SESSION_COOKIE,
        session.expose().to_owned(),
    )
}

#[derive(Serialize, ToSchema)]
struct SignedIn {
    /// To send as `X-CSRF-Token` with each change.
    csrf_token: String,
}

fn signed_in(request: &HttpRequest, app: &AppState, session: &Token) -> HttpResponse {
    HttpResponse::Ok()
        .cookie(session_cookie(request, app, session))
        .json(SignedIn {
            csrf_token: session.csrf(),
        })
}

/// Requires a JSON content type, which neither another site's forms nor its scripts can send. Such
/// a site could otherwise sign a visitor in as someone else.
fn refuse_other_sites(request: &HttpRequest) -> HttpResult<()> {
    if request.content_type() == "application/json" {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        "not_json",
        "send `Content-Type: application/json`",
    ))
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
async fn sign_in(request: HttpRequest, body: Json<Password>, app: State) -> HttpResult {
    refuse_other_sites(&request)?;
    let Password { name, password } = body.into_inner();
    let visit = visit(&request, &app);
    let session = with_password(&app.store, name.trim(), password, &visit).await?;
    Ok(signed_in(&request, &app, &session))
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
async fn accept_invitation(request: HttpRequest, body: Json<Acceptance>, app: State) -> HttpResult {
    refuse_other_sites(&request)?;
    let Acceptance {
        token,
        name,
        password,
    } = body.into_inner();
    let token = Token::parse(&token)
        .ok_or_else(|| Problem::unauthenticated("the link is not whole; copy all of it"))?;
    let session =
        with_invitation(&app.store, &token, &name, password, &visit(&request, &app)).await?;
    Ok(signed_in(&request, &app, &session))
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

fn session_of(caller: &Viewer) -> HttpResult<&Token> {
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
    app: State,
) -> HttpResult {
    session_of(&caller)?;
    let PasswordChange { current, password } = body.into_inner();
    let visit = visit(&request, &app);
    let store = &app.store;
    let name = caller.name.as_str();
    let hashed = password::hash(password.clone()).await?;
    // Signing in is what throttles and records a wrong guess.
    with_password(store, name, current, &visit).await?;
    users::set_password(store, &caller.actor, name, hashed).await?;
    let session = with_password(store, name, password, &visit).await?;
    Ok(signed_in(&request, &app, &session))
}

/// Sign out
#[utoipa::path(responses((status = 204)), security(("role" = ["viewer"])))]
#[delete("/v1/me/session")]
async fn sign_out(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    auth::sign_in::sign_out(&app.store, &caller.name, session_of(&caller)?).await?;
    let mut removal = cookie(&request, &app.settings, SESSION_COOKIE, String::new());
    removal.make_removal();
    Ok(HttpResponse::NoContent().cookie(removal).finish())
}
