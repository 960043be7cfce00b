//! Drafts a mirror file from the requests in a log.

use std::collections::{BTreeMap, BTreeSet};

use sentinelsandbox_model::inputs::Inputs;
use sentinelsandbox_model::route::{self, ANY_SEGMENT};
use sentinelsandbox_model::validation::{Invalid, invalid};
use sentinelsandbox_model::{Alert, host, is_not_found};

use super::file::Mirror;
use super::rerouting::{is_method, method_override};
use super::skeleton::{opening, route_table};

const MOST_ROUTES: usize = 2000;
const MOST_PARAMETERS: usize = 200;

/// A mirror file in the making, with a route for each kind of request that it has been shown.
///
/// Every sink is `unknown`. Anyone can put a route in a log, so its author must still check each.
#[derive(Default)]
#[non_exhaustive]
pub struct MirrorDraft {
    routes: BTreeMap<SeenRoute, BTreeSet<String>>,
    is_too_long: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SeenRoute {
    host: String,
    path: String,
    method: String,
    method_override: Option<String>,
}

impl MirrorDraft {
    /// Adds an alert's route, and the parameters of its query and body. One that got a 404, or that
    /// no mirror could apply to, adds nothing.
    pub fn add(&mut self, alert: &Alert) {
        let inputs = Inputs::of(alert);
        let Some(route) = SeenRoute::of(alert, &inputs) else {
            return;
        };
        if self.routes.len() >= MOST_ROUTES && !self.routes.contains_key(&route) {
            self.is_too_long = true;
            return;
        }
        let keys = self.routes.entry(route).or_default();
        for input in inputs.candidates.iter().filter(|it| it.is_given_value()) {
            if keys.len() < MOST_PARAMETERS && is_plain_parameter(input.location.as_str()) {
                keys.insert(input.location.to_string());
            }
        }
    }

    /// The file, under this name. With a `host`, it has only that one's routes.
    pub fn to_toml(&self, name: &str, host: Option<&str>) -> Result<String, Invalid> {
        if self.is_too_long {
            return Err(invalid(format!(
                "it has over {MOST_ROUTES} routes; give a part of it"
            )));
        }
        let mut tables = String::new();
        for (route, keys) in &self.routes {
            if host.is_none_or(|host| host.eq_ignore_ascii_case(&route.host)) {
                let method_override = route.method_override.as_deref();
                tables += &route_table(
                    &route.host,
                    &route.method,
                    method_override,
                    &route.path,
                    keys,
                );
            }
        }
        if tables.is_empty() {
            return Err(invalid(
                "no request in it has the host, a method and a plain path, and was served",
            ));
        }
        let file = opening(name) + &tables;
        Mirror::parse(&file)?;
        Ok(file)
    }
}

impl SeenRoute {
    fn of(alert: &Alert, inputs: &Inputs) -> Option<Self> {
        let request = alert.request.as_ref()?;
        let path = request.path.as_deref()?;
        let is_plain = path.starts_with('/') && path.split('/').all(route::is_plain);
        if !is_plain || is_not_found(alert.status) {
            return None;
        }
        Some(Self {
            host: host::of(request)?,
            path: with_named_ids(&route::of(path)),
            method: request.method.clone().filter(|method| is_method(method))?,
            method_override: method_override(request, &inputs.candidates).ok()?,
        })
    }
}

/// A route whose ids are `{id}`, `{id2}` and so on.
fn with_named_ids(route: &str) -> String {
    let mut named = route.replacen(ANY_SEGMENT, "{id}", 1);
    for number in 2..=route.matches(ANY_SEGMENT).count() {
        named = named.replacen(ANY_SEGMENT, &format!("{{id{number}}}"), 1);
    }
    named
}

/// Whether it is in the query or the body, under a name that is not itself an attack.
fn is_plain_parameter(location: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "._-[]".contains(c);
    let name = location
        .strip_prefix("query.")
        .or(location.strip_prefix("body."));
    name.is_some_and(|name| !name.is_empty() && name.chars().all(is_plain))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_that_differ_in_their_ids_make_one_route_that_fits_them_all() {
        let alert = |path: &str, query: &str, status: u16| {
            let headers = [["Host", "blog.test"], ["X-HTTP-Method-Override", "PUT"]];
            let request =
                json!({"method": "POST", "path": path, "query": query, "headers": headers});
            Alert::from_json(json!({"id": "a", "status": status, "request": request})).unwrap()
        };
        let mut draft = MirrorDraft::default();
        assert!(draft.to_toml("blog", None).is_err());
        draft.add(&alert("/posts/7/notes/1", "a=1&%27%0A=2", 200));
        draft.add(&alert("/posts/8/notes/22", "b=1", 200));
        draft.add(&alert("/absent", "c=1", 404));
        draft.add(&alert("/files/../x", "d=1", 200));

        let expected = r#"version = 1
name = "blog"

[[routes]]
host = "blog.test"
method = "POST"
method_override = "PUT"
path = "/posts/{id}/notes/{id2}"

[routes.parameters]
"query.a" = { sink = "unknown" }
"query.b" = { sink = "unknown" }
"#;
        assert_eq!(draft.to_toml("blog", None).unwrap(), expected);
        assert!(draft.to_toml("blog", Some("other.test")).is_err());
    }
}
