//! The console's cookies.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite};

use crate::http::peer;
use crate::settings::Settings;

/// The name of the cookie that holds a session's token.
pub const SESSION_COOKIE: &str = "sentinelsandbox-session";

/// A cookie that no script can read. Over TLS, its prefix also keeps a sibling domain from planting
/// one.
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

/// The value of one of our cookies, if the request has it.
pub fn cookie_value(request: &HttpRequest, settings: &Settings, name: &str) -> Option<String> {
    // A webhook has no cookies, and is spared the rest.
    if !request.headers().contains_key("cookie") {
        return None;
    }
    let expected = cookie(request, settings, name, String::new());
    Some(request.cookie(expected.name())?.value().to_owned())
}
