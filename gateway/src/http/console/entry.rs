//! Signing in, and one's own account.

use actix_web::HttpRequest;
use askama::Template;

use super::{Frame, render};
use crate::http::access::Viewer;
use crate::http::input::{Filter, Next};
use crate::http::{Answer, State};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    next: String,
    has_sso: bool,
}

pub async fn sign_in(next: Filter<Next>, gateway: State) -> Answer {
    render(&SignIn {
        next: next.0.path(),
        has_sso: gateway.sso.is_some(),
    })
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome;

pub async fn welcome() -> Answer {
    render(&Welcome)
}

#[derive(Template)]
#[template(path = "account.html")]
struct Account {
    frame: Frame,
    has_password: bool,
}

pub async fn account(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    let has_password = gateway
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
