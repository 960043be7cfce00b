//! Users and API tokens.

use actix_web::web::Json;
use actix_web::{HttpRequest, HttpResponse, delete, get, patch, post, web};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::auth::users;
use crate::domain::{ApiToken, Role, User, UserChange};
use crate::http::access::Admin;
use crate::http::peer;
use crate::http::problem::HttpResult;
use crate::http::state::State;
use crate::support::name::Name;
use crate::support::values::Span;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_users)
        .service(add_user)
        .service(change_user)
        .service(remove_user)
        .service(invite_user);
    routes
        .service(list_tokens)
        .service(create_token)
        .service(revoke_token);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Grant {
    name: Name,
    role: Role,
}

#[derive(Serialize, ToSchema)]
struct Users {
    users: Vec<User>,
}

/// List the users
#[utoipa::path(responses((status = 200, body = Users)), security(("role" = ["admin"])))]
#[get("/v1/users")]
async fn list_users(_: Admin, app: State) -> HttpResult<Json<Users>> {
    Ok(Json(Users {
        users: app.store.users().await?,
    }))
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    /// Where the user sets a password. It works once, within 24 hours.
    link: String,
}

async fn invite(
    caller: &Admin,
    request: &HttpRequest,
    name: &str,
    app: &State,
) -> HttpResult<Invitation> {
    let token = users::invite(&app.store, &caller.actor, name).await?;
    Ok(Invitation {
        link: token.link(&peer::base_url(request, &app.settings)),
    })
}

/// Add a user
#[utoipa::path(responses((status = 201, body = Invitation)), security(("role" = ["admin"])))]
#[post("/v1/users")]
async fn add_user(
    caller: Admin,
    request: HttpRequest,
    body: Json<Grant>,
    app: State,
) -> HttpResult {
    users::add(&app.store, &caller.actor, &body.name, body.role).await?;
    Ok(HttpResponse::Created().json(invite(&caller, &request, body.name.as_str(), &app).await?))
}

/// Make a new link for a user who has lost their password
#[utoipa::path(responses((status = 200, body = Invitation)), security(("role" = ["admin"])))]
#[post("/v1/users/{name}/invitation")]
async fn invite_user(
    caller: Admin,
    request: HttpRequest,
    name: web::Path<String>,
    app: State,
) -> HttpResult<Json<Invitation>> {
    invite(&caller, &request, &name, &app).await.map(Json)
}

/// Change another user's role, or disable them. It holds from their next request
#[utoipa::path(responses((status = 200, body = User)), security(("role" = ["admin"])))]
#[patch("/v1/users/{name}")]
async fn change_user(
    caller: Admin,
    name: web::Path<String>,
    body: Json<UserChange>,
    app: State,
) -> HttpResult<Json<User>> {
    Ok(Json(
        users::change(&app.store, &caller.actor, &name, body.into_inner()).await?,
    ))
}

/// Remove another user
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/users/{name}")]
async fn remove_user(caller: Admin, name: web::Path<String>, app: State) -> HttpResult {
    users::remove(&app.store, &caller.actor, &name).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Tokens {
    tokens: Vec<ApiToken>,
}

/// List the API tokens, by name
#[utoipa::path(responses((status = 200, body = Tokens)), security(("role" = ["admin"])))]
#[get("/v1/tokens")]
async fn list_tokens(_: Admin, app: State) -> HttpResult<Json<Tokens>> {
    Ok(Json(Tokens {
        tokens: app.store.tokens().await?,
    }))
}

#[derive(Serialize, ToSchema)]
struct NewToken {
    /// Shown only this once.
    token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenGrant {
    name: Name,
    role: Role,
    /// Such as `90d`. Left out, it never expires.
    expires_in: Option<Span>,
}

/// Create an API token
#[utoipa::path(responses((status = 201, body = NewToken)), security(("role" = ["admin"])))]
#[post("/v1/tokens")]
async fn create_token(caller: Admin, body: Json<TokenGrant>, app: State) -> HttpResult {
    let token = app
        .store
        .create_token(&caller.actor, &body.name, body.role, body.expires_in)
        .await?;
    Ok(HttpResponse::Created().json(NewToken {
        token: token.expose().to_owned(),
    }))
}

/// Revoke an API token
#[utoipa::path(responses((status = 204)), security(("role" = ["admin"])))]
#[delete("/v1/tokens/{name}")]
async fn revoke_token(caller: Admin, name: web::Path<String>, app: State) -> HttpResult {
    app.store.revoke_token(&caller.actor, &name).await?;
    Ok(HttpResponse::NoContent().finish())
}
