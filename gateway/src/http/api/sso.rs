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
use crate::auth::sso::{ATTEMPT_SECONDS, Attempt, Provider};
use crate::http::input::{Filter, Next};
use crate::http::problem::Problem;
use crate::http::{Answer, State, access, peer};
use crate::keys::Purpose;

const ATTEMPT_COOKIE: &str = "sentinelsandbox-sign-in";

pub fn routes(routes: &mut ServiceConfig) {
    routes.service(start_sso).service(finish_sso);
}

/// The provider, and the address that it sends browsers back to.
fn provider<'a>(request: &HttpRequest, gateway: &'a State) -> Answer<(&'a Provider, String)> {
    let provider = gateway
        .sso
        .as_ref()
        .ok_or_else(|| Problem::not_found("identity provider; set `oidc`"))?;
    Ok((
        provider,
        format!(
            "{}/sso/callback",
            peer::base_url(request, &gateway.settings)
        ),
    ))
}

/// The cause is for the admin: it can quote the provider.
fn failed(error: anyhow::Error) -> Problem {
    tracing::warn!(
        "a single sign-on failed: {}",
        neutralise(&format!("{error:#}"))
    );
    Problem::unauthenticated(format!("single sign-on failed: {error}"))
}

/// Send a browser to the identity provider
#[utoipa::path(params(Next), responses((status = 303)))]
#[get("/sso/start")]
async fn start_sso(request: HttpRequest, next: Filter<Next>, gateway: State) -> Answer {
    let (provider, callback) = provider(&request, &gateway)?;
    let (url, attempt) = provider
        .start(callback, next.0.path())
        .await
        .map_err(failed)?;
    let sealed = gateway.store.keys.seal(
        Purpose::SignIn,
        "",
        &serde_json::to_vec(&attempt).map_err(anyhow::Error::from)?,
    )?;
    let mut cookie = access::cookie(
        &request,
        &gateway.settings,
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
async fn finish_sso(request: HttpRequest, back: Filter<Return>, gateway: State) -> Answer {
    let (provider, callback) = provider(&request, &gateway)?;
    let attempt =
        access::cookie_value(&request, &gateway.settings, ATTEMPT_COOKIE).and_then(|cookie| {
            let opened = gateway
                .store
                .keys
                .open(
                    Purpose::SignIn,
                    "",
                    &BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?,
                )
                .ok()?;
            serde_json::from_slice::<Attempt>(&opened).ok()
        });
    let attempt = attempt
        .ok_or_else(|| Problem::unauthenticated("this browser began no sign-in; start again"))?;
    let (code, state) = back
        .0
        .code
        .zip(back.0.state)
        .ok_or_else(|| Problem::unauthenticated("the identity provider refused the sign-in"))?;
    let next = attempt.next.clone();
    let vouched = provider
        .finish(callback, attempt, &state, code)
        .await
        .map_err(failed)?;
    let session = gateway
        .store
        .sign_in_vouched(vouched, &visit(&request, &gateway))
        .await?;
    let mut spent = access::cookie(&request, &gateway.settings, ATTEMPT_COOKIE, String::new());
    spent.make_removal();
    Ok(HttpResponse::SeeOther()
        .insert_header((LOCATION, next))
        .cookie(session_cookie(&request, &gateway, &session))
        .cookie(spent)
        .finish())
}
