//! One mirror file, and the route in it that a request takes.

use std::sync::LazyLock;

use sentinelsandbox_encoding::text::without_mark;
use sentinelsandbox_model::inputs::Candidate;
use sentinelsandbox_model::validation::{self, Schema};
use sentinelsandbox_model::{Invalid, Request, host};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::rerouting::{may_hide_a_parameter, method_override};
use super::route::Route;
use super::sinks::MirroredRoute;

/// The mirror file's format, as JSON Schema.
pub const MIRROR_SCHEMA: &str = include_str!("schema.json");

/// An admin's statement of where each parameter of an application's routes ends up.
///
/// A parameter that it describes is replayed only on that class, or not at all.
#[derive(Debug, Clone, Deserialize)]
pub struct Mirror {
    name: String,
    routes: Vec<Route>,
    /// A short digest of the content, which comments and layout do not change.
    #[serde(skip)]
    digest: String,
}

impl Mirror {
    /// Reads a mirror file, and reports all that is wrong with it.
    pub fn parse(toml: &str) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::built_in(MIRROR_SCHEMA));
        let document: Value = toml::from_str(without_mark(toml)).map_err(validation::invalid)?;
        let digest = Sha256::digest(document.to_string());
        let mut mirror: Self = SCHEMA.read(&document)?;
        mirror.digest = hex::encode(&digest[..4]);
        validation::require_none(mirror.routes.iter().flat_map(Route::problems).collect())?;
        Ok(mirror)
    }

    /// The name that the file gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name with a digest of the content, as a verdict gives it.
    pub fn version(&self) -> String {
        format!("{}@{}", self.name, self.digest)
    }
}

/// The route that a request is sure to take, in the first mirror that describes it. The error says
/// why there is none though a mirror describes its host.
pub fn route_in(
    mirrors: &[Mirror],
    request: &Request,
    inputs: &[Candidate],
) -> Result<Option<MirroredRoute>, &'static str> {
    if mirrors.is_empty() {
        return Ok(None);
    }
    let host = host::of(request).ok_or("The log does not give exactly one plain Host header.")?;
    let mut routes = Vec::new();
    for mirror in mirrors {
        let of_host = mirror.routes.iter().filter(|route| route.is_on(&host));
        let mut of_host: Vec<_> = of_host.map(|route| (mirror, route)).collect();
        // As in a router, `/users/me` wins over `/users/{id}`.
        of_host.sort_by_key(|(_, route)| route.placeholder_count());
        routes.extend(of_host);
    }
    if routes.is_empty() {
        return Ok(None);
    }
    let (Some(method), Some(path)) = (&request.method, &request.path) else {
        return Err("The log lacks the request's method or its path.");
    };
    let method_override = method_override(request, inputs)?;
    if may_hide_a_parameter(request) {
        return Err(
            "Some servers would read a part of one parameter's value as another parameter.",
        );
    }
    routes.retain(|(_, route)| route.has_path(path));
    if routes.is_empty() {
        return Err("No route has this path, or a segment of it could lead to another route.");
    }
    routes.retain(|(_, route)| route.method == *method);
    if routes.is_empty() {
        return Err("The route is described only for other methods.");
    }
    let Some((mirror, route)) = routes
        .iter()
        .find(|(_, it)| it.method_override == method_override)
    else {
        return Err(
            "The request's method override, or its lack of one, is not the route's `method_override`.",
        );
    };
    Ok(Some(MirroredRoute {
        mirror: mirror.version(),
        sinks: route.sinks(),
        settled_labels: route.settled_labels.clone(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "version = 1\nname = 'shop'\n[[routes]]\nhost = 'shop.example.com'\nmethod = 'GET'\npath = '/item/{id}'\n";

    fn applies(mirror: &Mirror, request: &Request) -> bool {
        route_in(std::slice::from_ref(mirror), request, &[]).is_ok_and(|route| route.is_some())
    }

    #[test]
    fn every_problem_is_reported_at_once() {
        let parameters = "[routes.parameters]\n'path.sku' = {sink = 'sqli', contexts = ['html']}\n'query.q' = {sink = 'sql'}";
        assert_eq!(
            Mirror::parse(&format!("{HEAD}{parameters}"))
                .unwrap_err()
                .problems
                .len(),
            3
        );
        assert!(
            Mirror::parse(&HEAD.replace("version = 1", "version = 2"))
                .unwrap_err()
                .to_string()
                .contains("/version: 1 was")
        );
    }

    #[test]
    fn hosts_are_allowed_only_for_a_sink_that_takes_an_address() {
        let parses = |sink: &str| {
            let parameter = format!("{{sink = '{sink}', allowed_hosts = ['cdn.example.com']}}");
            let file = format!("{HEAD}[routes.parameters]\n'query.page' = {parameter}");
            Mirror::parse(&file).is_ok()
        };
        assert!(parses("remote_inclusion") && parses("ssrf") && parses("oauth_redirect"));
        assert!(!parses("sqli"));
    }

    #[test]
    fn a_request_that_could_be_routed_elsewhere_has_no_mirror() {
        let mirror = Mirror::parse(HEAD).unwrap();
        let fits = |path: &str, header: (&str, &str)| {
            let headers = [("Host", "SHOP.example.com:443"), header]
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            let mut request = Request::default();
            request.method = Some("GET".into());
            request.path = Some(path.into());
            request.headers = Some(headers.into());

            applies(&mirror, &request)
        };
        assert!(fits("/item/7", ("Accept", "*/*")));
        assert!(
            ["/item/7/x", "/item/..%2Fadmin", "/item/%2e%2e", "/Item/7"]
                .iter()
                .all(|path| !fits(path, ("Accept", "*/*")))
        );
        assert!(
            !fits("/item/7", ("X-Original-URL", "/admin"))
                && !fits("/item/7", ("Host", "other.example.com"))
        );
    }

    #[test]
    fn an_encoded_method_override_has_no_mirror() {
        let mirror = Mirror::parse(HEAD).unwrap();
        for (query, fits) in [("a=1", true), ("%5Fmethod=PUT", false)] {
            let mut request = Request::default();
            request.method = Some("GET".into());
            request.path = Some("/item/7".into());
            request.query = Some(query.into());
            request.headers = Some(vec![("Host".into(), "shop.example.com".into())]);

            assert_eq!(applies(&mirror, &request), fits, "{query}");
        }
    }
}
