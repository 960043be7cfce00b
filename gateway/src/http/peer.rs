//! Where a request came from and how it addressed us, believing only trusted proxies.

use std::net::{IpAddr, SocketAddr};

use actix_web::HttpRequest;

use crate::settings::Settings;
use crate::support::values::Network;

/// A header's value, if it is there and is text.
pub fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// The client's address: the nearest one that is not a trusted proxy. Whatever `X-Forwarded-For`
/// gives before that was written by the client.
pub fn source(request: &HttpRequest, settings: &Settings) -> Option<IpAddr> {
    let forwarded = request
        .headers()
        .get_all("x-forwarded-for")
        .flat_map(|value| value.to_str().unwrap_or("?").split(','));
    let mut hops: Vec<_> = forwarded.map(str::trim).collect();
    let mut source = request.peer_addr()?.ip();
    while Network::any_contains(&settings.trusted_proxies, source)
        && let Some(hop) = hops.pop()
    {
        source = hop
            .parse()
            .or_else(|_| hop.parse::<SocketAddr>().map(|address| address.ip()))
            .ok()?;
    }
    Some(source)
}

/// The gateway's address as the caller knows it, with no slash at the end.
pub fn base_url(request: &HttpRequest, settings: &Settings) -> String {
    if let Some(url) = &settings.public_url {
        return url.as_str().trim_end_matches('/').to_owned();
    }
    let is_proxied = request
        .peer_addr()
        .is_some_and(|peer| Network::any_contains(&settings.trusted_proxies, peer.ip()));
    let is_secure = settings.tls.is_some()
        || (is_proxied && header(request, "x-forwarded-proto") == Some("https"));
    let host = header(request, "host").or(request
        .uri()
        .authority()
        .map(|authority| authority.as_str()));
    let host = host.unwrap_or(request.app_config().host());
    let scheme = if is_secure { "https" } else { "http" };
    format!("{scheme}://{host}")
}
