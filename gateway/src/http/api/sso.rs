//! The two ends of a single sign-on.

use actix_web::cookie::time::Duration;
use actix_web::http::header::LOCATION;
use actix_web::{HttpRequest, HttpResponse, get};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sentinelsandbox_engine::neutralise;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::session::{session_cookie, visit};
use crate::auth::sign_in::with_sso;
use crate::auth::sso::{ATTEMPT_SECONDS, Provider, SsoAttempt};
use crate::http::problem::{HttpResult, Problem};
use crate::http::query::{Filter, NextPage};
use crate::http::state::{AppState, State};
use crate::http::{cookies, peer};
use crate::keys::SealPurpose;

const ATTEMPT_COOKIE: &str = "sentinelsandbox-sign-in";

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(start_sso).service(finish_sso);
}

/// The provider, and the address that it sends browsers back to.
fn provider<'a>(request: &HttpRequest, app: &'a State) -> HttpResult<(&'a Provider, String)> {
    let provider = app
        .sso
        .as_ref()
        .ok_or_else(|| Problem::not_found("identity provider; set `oidc`"))?;
    Ok((
        provider,
        format!("{}/sso/callback", peer::base_url(request, &app.settings)),
    ))
}

/// The problem for a failed sign-on. Its cause goes only to the log, since it can quote the
/// provider.
fn failed(error: anyhow::Error) -> Problem {
    tracing::warn!(
        "a single sign-on failed: {}",
        neutralise(&format!("{error:#}"))
    );
    Problem::unauthenticated(format!("single sign-on failed: {error}"))
}

/// Send a browser to the identity provider
#[utoipa::path(params(NextPage), responses((status = 303)))]
#[get("/sso/start")]
async fn start_sso(request: HttpRequest, next: Filter<NextPage>, app: State) -> HttpResult {
    let (provider, callback) = provider(&request, &app)?;
    let (url, attempt) = provider
        .start(callback, next.0.path())
        .await
        .map_err(failed)?;
    let sealed = app.store.keys.seal(
        SealPurpose::SignIn,
        "",
        &serde_json::to_vec(&attempt).map_err(anyhow::Error::from)?,
    )?;
    let mut cookie = cookies::cookie(
        &request,
        &app.settings,
        ATTEMPT_COOKIE,
        BASE64_URL_SAFE_NO_PAD.encode(sealed),
    );
    cookie.set_max_age(Duration::seconds(ATTEMPT_SECONDS));
    Ok(HttpResponse::SeeOther()
        .insert_header((LOCATION, url.as_str()))
        .cookie(cookie)
        .finish())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Return {
    code: Option<String>,
    state: Option<String>,
}

/// Take a browser back from the identity provider, and sign it in
#[utoipa::path(params(Return), responses((status = 303)))]
#[get("/sso/callback")]
async fn finish_sso(request: HttpRequest, back: Filter<Return>, app: State) -> HttpResult {
    let (provider, callback) = provider(&request, &app)?;
    let attempt = attempt_of(&request, &app)
        .ok_or_else(|| Problem::unauthenticated("this browser began no sign-in; start again"))?;
    let (Some(code), Some(state)) = (back.0.code, back.0.state) else {
        return Err(Problem::unauthenticated(
            "the identity provider refused the sign-in",
        ));
    };
    let next = attempt.next.clone();
    let person = provider
        .finish(callback, attempt, &state, code)
        .await
        .map_err(failed)?;
    let session = with_sso(&app.store, person, &visit(&request, &app)).await?;
    let mut spent = cookies::cookie(&request, &app.settings, ATTEMPT_COOKIE, String::new());
    spent.make_removal();
    Ok(HttpResponse::SeeOther()
        .insert_header((LOCATION, next))
        .cookie(session_cookie(&request, &app, &session))
        .cookie(spent)
        .finish())
}

/// The attempt that this browser's cookie carries, if it is one that a gateway sealed.
fn attempt_of(request: &HttpRequest, app: &AppState) -> Option<SsoAttempt> {
    let cookie = cookies::cookie_value(request, &app.settings, ATTEMPT_COOKIE)?;
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?;
    let json = app.store.keys.open(SealPurpose::SignIn, "", &sealed).ok()?;
    serde_json::from_slice(&json).ok()
}
