//! Mirrors: an admin's statement of where each parameter of a real route ends up.

mod openapi;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use openapi::skeleton_from_openapi;
use sentinelsandbox_fixtures::contracts;
use sentinelsandbox_protocol::replay::{Binding, Interpreter};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use sentinelsandbox_model::validation::{self, Schema};
use sentinelsandbox_model::{Invalid, Request, host};

/// The mirror file's format, as JSON Schema.
pub const MIRROR_SCHEMA: &str = include_str!("schema.json");

const NOWHERE: &str = "nowhere";
const UNKNOWN: &str = "unknown";
/// With one of these, the application may not take the route that the request line names.
const REROUTING_HEADERS: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-original-uri",
];

#[derive(Debug, Clone, Deserialize)]
pub struct Mirror {
    name: String,
    routes: Vec<Route>,
    #[serde(skip)]
    digest: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Route {
    host: String,
    method: String,
    path: String,
    #[serde(default)]
    parameters: BTreeMap<String, Parameter>,
}

#[derive(Debug, Clone, Deserialize)]
struct Parameter {
    sink: String,
    #[serde(default)]
    contexts: Vec<String>,
    interpreter: Option<Interpreter>,
    #[serde(default)]
    allowed_hosts: Vec<String>,
}

/// Where an input ends up.
pub enum Sink {
    Nowhere,
    Fixture(Binding),
}

impl Sink {
    pub fn binding(&self) -> Option<Binding> {
        match self {
            Self::Nowhere => None,
            Self::Fixture(binding) => Some(binding.clone()),
        }
    }
}

/// The route that a request took, with its sinks by the location of their inputs.
pub struct MirroredRoute {
    /// The mirror's name and digest.
    pub mirror: String,
    sinks: BTreeMap<String, Sink>,
}

impl MirroredRoute {
    pub fn sink(&self, location: &str) -> Option<&Sink> {
        self.sinks.get(location)
    }

    pub fn binds(&self, class: &str) -> bool {
        self.sinks
            .values()
            .any(|sink| matches!(sink, Sink::Fixture(binding) if binding.class == class))
    }
}

impl Mirror {
    /// Reads a mirror file, and reports all that is wrong with it.
    pub fn parse(toml: &str) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::built_in(MIRROR_SCHEMA));
        let document: serde_json::Value =
            toml::from_str(toml.trim_start_matches('\u{feff}')).map_err(validation::invalid)?;
        let digest = hex::encode(&Sha256::digest(document.to_string())[..4]);
        let mirror = Self {
            digest,
            ..SCHEMA.read(document)?
        };
        let problems: Vec<_> = mirror.routes.iter().flat_map(Route::problems).collect();
        validation::require_none(problems)?;
        Ok(mirror)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name with a digest of the content, as a verdict gives it.
    pub fn version(&self) -> String {
        format!("{}@{}", self.name, self.digest)
    }

    pub(crate) fn route_for(&self, request: &Request) -> Option<MirroredRoute> {
        let overrides_method = [&request.query, &request.body]
            .into_iter()
            .flatten()
            .any(|text| {
                percent_encoding::percent_decode_str(text)
                    .decode_utf8_lossy()
                    .contains("_method")
            });
        if overrides_method
            || REROUTING_HEADERS
                .iter()
                .any(|name| request.header_values(name).next().is_some())
        {
            return None;
        }
        let (host, method, path) = (
            host::of(request)?,
            request.method.as_deref()?,
            request.path.as_deref()?,
        );
        let fitting = self.routes.iter().filter(|route| {
            route.host.eq_ignore_ascii_case(&host) && route.method == method && route.fits(path)
        });
        // As in a router, `/users/me` wins over `/users/{id}`.
        let route = fitting.min_by_key(|route| route.path.matches('{').count())?;
        Some(MirroredRoute {
            mirror: self.version(),
            sinks: route.sinks(),
        })
    }
}

impl Route {
    fn fits(&self, path: &str) -> bool {
        // A segment that a server might split or resolve could lead to another route.
        let is_one_segment = |segment: &str| {
            let segment = segment.to_lowercase().replace("%2e", ".");
            !matches!(segment.as_str(), "" | "." | "..")
                && !["%2f", "%5c", "%25", "\\", "..;"]
                    .iter()
                    .any(|slash| segment.contains(slash))
        };
        self.path.split('/').count() == path.split('/').count()
            && self.path.split('/').zip(path.split('/')).all(
                |(template, segment)| match placeholder(template) {
                    Some(_) => is_one_segment(segment),
                    None => template == segment,
                },
            )
    }

    fn position_of(&self, name: &str) -> Option<usize> {
        self.path
            .split('/')
            .position(|template| placeholder(template) == Some(name))
    }

    fn sinks(&self) -> BTreeMap<String, Sink> {
        let mut sinks = BTreeMap::new();
        for (key, parameter) in self
            .parameters
            .iter()
            .filter(|(_, parameter)| parameter.sink != UNKNOWN)
        {
            let location = match key.split_once('.') {
                Some(("path", name)) => {
                    // The route is known, so the path as a whole is no input.
                    sinks.insert("path".to_owned(), Sink::Nowhere);
                    format!("path.{}", self.position_of(name).unwrap_or_default())
                }
                Some(("header", _)) => key.to_lowercase(),
                _ => key.clone(),
            };
            let Parameter {
                sink: class,
                contexts,
                interpreter,
                allowed_hosts,
            } = parameter.clone();
            let sink = if class == NOWHERE {
                Sink::Nowhere
            } else {
                Sink::Fixture(Binding {
                    class,
                    contexts,
                    interpreter,
                    allowed_hosts,
                })
            };
            sinks.insert(location, sink);
        }
        sinks
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for (key, parameter) in &self.parameters {
            let mut report = |problem: String| {
                problems.push(format!("{} {}, {key}: {problem}", self.method, self.path))
            };
            if key
                .strip_prefix("path.")
                .is_some_and(|name| self.position_of(name).is_none())
            {
                report("the path has no such {segment}".to_owned());
            }
            let contract = contracts()
                .iter()
                .find(|contract| contract.class == parameter.sink);
            if contract.is_none() && ![NOWHERE, UNKNOWN].contains(&parameter.sink.as_str()) {
                let classes: Vec<_> = contracts()
                    .iter()
                    .map(|contract| contract.class.as_str())
                    .collect();
                report(format!(
                    "the sink must be {NOWHERE}, {UNKNOWN} or one of {}",
                    classes.join(", ")
                ));
                continue;
            }
            let (contexts, interpreters) = contract
                .map(|contract| (&contract.contexts[..], &contract.interpreters[..]))
                .unwrap_or_default();
            for context in parameter
                .contexts
                .iter()
                .filter(|context| !contexts.contains(context))
            {
                report(format!(
                    "{} has no context {context:?}; it has: {}",
                    parameter.sink,
                    contexts.join(", ")
                ));
            }
            if parameter
                .interpreter
                .is_some_and(|interpreter| !interpreters.contains(&interpreter))
            {
                report(format!(
                    "{} does not run on that interpreter",
                    parameter.sink
                ));
            }
            if !parameter.allowed_hosts.is_empty()
                && !interpreters.contains(&Interpreter::UrlParser)
            {
                report(format!("allowed_hosts means nothing to {}", parameter.sink));
            }
        }
        problems
    }
}

fn placeholder(template: &str) -> Option<&str> {
    template.strip_prefix('{')?.strip_suffix('}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "version = 1\nname = 'shop'\n[[routes]]\nhost = 'shop.example.com'\nmethod = 'GET'\npath = '/item/{id}'\n";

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
    fn a_request_that_could_be_routed_elsewhere_has_no_mirror() {
        let mirror = Mirror::parse(HEAD).unwrap();
        let fits = |path: &str, header: (&str, &str)| {
            let headers = [("Host", "SHOP.example.com:443"), header]
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            let mut request = Request::default();
            request.method = Some("GET".into());
            request.path = Some(path.into());
            request.headers = Some(headers.into());

            mirror.route_for(&request).is_some()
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

            assert_eq!(mirror.route_for(&request).is_some(), fits, "{query}");
        }
    }
}
