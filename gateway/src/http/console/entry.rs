//! Signing in, and one's own account.

use actix_web::HttpRequest;
use askama::Template;

use super::frame::Frame;
use super::page::render;
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::{Filter, NextPage};
use crate::http::state::State;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    next: String,
    has_sso: bool,
}

/// The page for signing in.
pub async fn sign_in(next: Filter<NextPage>, app: State) -> HttpResult {
    render(&SignIn {
        next: next.0.path(),
        has_sso: app.sso.is_some(),
    })
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome;

/// The page that a one-time link opens.
pub async fn welcome() -> HttpResult {
    render(&Welcome)
}

#[derive(Template)]
#[template(path = "account.html")]
struct Account {
    frame: Frame,
    has_password: bool,
}

/// The page of one's own account.
pub async fn account(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let has_password = app
        .store
        .users()
        .await?
        .iter()
        .any(|user| user.name == caller.name && user.has_password);
    render(&Account {
        frame: Frame::new(&caller, &request),
        has_password,
    })
}
